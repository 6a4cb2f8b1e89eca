"""`gguf`."""

from pathlib import Path

import click

from pragya_tok.cli.options import PATH
from pragya_tok.cli.terminal import complain, say


@click.command(
    context_settings={"ignore_unknown_options": True},
    epilog="\b\nExample:\n  pragya-tok gguf my-model my-model.gguf --converter ~/llama.cpp --outtype q8_0",
)
@click.argument("folder", type=PATH)
@click.argument("out", type=PATH, metavar="OUT.gguf")
@click.argument("options", nargs=-1, type=click.UNPROCESSED, metavar="[CONVERTER_OPTION]...")
@click.option("--converter", type=PATH, required=True, help="A checkout of llama.cpp, or its convert_hf_to_gguf.py.")
@click.option("--python", metavar="PATH", help="A Python with the converter's requirements.  [default: this one]")
@click.option("--allow-differences", is_flag=True, help="Go on although llama.cpp gives other ids for some texts.")
@click.option("--force", is_flag=True, help="Replace OUT.gguf.")
def gguf(
    folder: Path,
    out: Path,
    options: tuple[str, ...],
    converter: Path,
    python: str | None,
    allow_differences: bool,
    force: bool,
) -> None:
    """Convert a model for llama.cpp and Ollama, with the same ids.

    It runs llama.cpp's own converter, which gets any other options, and checks the tokenizer in the result.
    """
    from pragya_tok.hub.checks import require_sound
    from pragya_tok.hub.model_checks import stop_ids
    from pragya_tok.hub.verify import Inspection
    from pragya_tok.runtime.folder.location import HubOptions
    from pragya_tok.runtime.folder.names import MODEL_CONFIG
    from pragya_tok.serving.gguf_files import write_gguf
    from pragya_tok.serving.llama_cpp import KEY, NoMatchError, for_llama_cpp

    if not (folder / MODEL_CONFIG).is_file():
        raise FileNotFoundError(f"{folder} has no {MODEL_CONFIG}. Name a folder that holds a model and its tokenizer.")
    if out.suffix != ".gguf" or not out.parent.is_dir():
        raise ValueError(f"Cannot write to {out}. Name a .gguf file in a folder that exists, before any options.")
    if not force and any(
        path.name == out.name or path.name.startswith(f"{out.stem}-00001-of-") for path in out.parent.iterdir()
    ):
        raise FileExistsError(f"{out} exists. Pass --force to replace it.")
    inspection = Inspection(folder, HubOptions())
    require_sound(f"Nothing was written, as {folder} does not verify", inspection.checks())
    try:
        tokenizer = for_llama_cpp(inspection.tok, stop_ids(inspection.folder))
    except NoMatchError as error:
        raise ValueError(f"llama.cpp cannot run this tokenizer: {error}. {error.remedy}") from None
    differences = f"llama.cpp gives other ids for some texts: {'; '.join(tokenizer.differences)}."
    if tokenizer.differences and not allow_differences:
        raise ValueError(f"{differences} Pass --allow-differences to go on all the same.")
    if not (files := write_gguf(folder, out, tokenizer.keys, converter.expanduser(), python, options)):
        say("The converter wrote no file.")
        return
    if tokenizer.differences:
        complain(f"Note: {differences}")
    say(f"Wrote {', '.join(map(str, files))}, with the pre-tokenizer {tokenizer.keys[f'{KEY}pre']}.")
    say("  Its tokens, ids, roles, framing and template are the folder's.")
    say(f"Next: llama-server -m {files[0]}")
