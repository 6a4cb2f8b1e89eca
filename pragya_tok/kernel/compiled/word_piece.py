"""WordPiece: the longest token that fits, again and again. A word that this cannot finish is one unknown token."""

from pragya_tok.kernel.compiled.jit import step
from pragya_tok.kernel.compiled.trie import ROOT, child_of
from pragya_tok.kernel.compiled.utf8 import is_later_byte
from pragya_tok.kernel.memory import Workspace
from pragya_tok.kernel.tables import NO_VALUE, Model


@step
def encode_word(model: Model, space: Workspace, start: int, end: int) -> int:
    """Returns the count of ids."""
    text, ids, ends, slots = space.text, space.ids, space.ends, model.trie.slots
    characters = 0
    for at in range(start, end if end - start > model.longest_word else start):
        characters += not is_later_byte(text[at])
    count, done, root = 0, start, ROOT
    while done < end and characters <= model.longest_word:
        node, found, stop = root, NO_VALUE, done
        for at in range(done, end):
            node, id = child_of(slots, node, text[at])
            if not node:
                break
            if id != NO_VALUE:
                found, stop = id, at + 1
        if found == NO_VALUE:
            break
        ids[start + count], ends[start + count] = found, stop
        count, done = count + 1, stop
        for at in range(len(model.prefix) if count == 1 and done < end else 0):
            root = child_of(slots, root, model.prefix[at])[0]
    if done < end:
        ids[start], ends[start], count = model.unknown, end, 1
    return count
