"""The English on which `extend` reports what it did to the text that a model knew."""

from pydoc_data.topics import topics

from pragya_tok.corpus.joining import stretches


def english() -> dict[str, list[str]]:
    """Some English and code that comes with Python. It stands for the text that the model knew before."""
    return {"English from Python's manual": [part for name in sorted(topics)[::4] for part in stretches(topics[name])]}
