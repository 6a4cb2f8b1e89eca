"""Find where staged text can be cut, by the rules of a `Cutter`."""

from pragya_tok.kernel.compiled.added_tokens import next_candidate, token_at
from pragya_tok.kernel.compiled.jit import inlined, step
from pragya_tok.kernel.compiled.operations import address_of
from pragya_tok.kernel.compiled.staging import BEGIN, Characters, stage
from pragya_tok.kernel.compiled.utf8 import character_before, is_whitespace, width_of
from pragya_tok.kernel.compiled.vectors import (
    WIDTH,
    both,
    either,
    load_table,
    load_vector,
    look_up,
    nonzero,
    repeated,
    store_places,
)
from pragya_tok.kernel.memory import Request, Workspace
from pragya_tok.kernel.tables import NO_CHARACTER, Cutter

_Z, _A, _B, _C = 0, 16, 32, 48
_SEARCHED = 128


@step
def find_cuts(cutter: Cutter, space: Workspace, start: int, end: int) -> int:
    """Returns the count of chunks. Chunk `i` is `text[edges[i]:edges[i + 1]]`."""
    classes, edges, places, rules = space.classes, space.edges, cutter.places, cutter.rules
    for_z, for_a, for_b, for_c = (
        load_table(rules, _Z),
        load_table(rules, _A),
        load_table(rules, _B),
        load_table(rules, _C),
    )
    any_z, any_c, low, top = repeated(cutter.any_z), repeated(cutter.any_c), repeated(15), repeated(NO_CHARACTER)
    following, classes[end] = classes[end], NO_CHARACTER
    count, edges[0] = 1, start
    for at in range(start + 1, end, WIDTH):
        # Where `a` or `b` has several bytes, the byte beside it is its own, and the rules that look there do not apply.
        a = load_vector(classes, at - 1)
        z = either(both(load_vector(classes, at - 2), low), both(a, top))
        allowed = both(look_up(for_a, both(a, low)), look_up(for_b, load_vector(classes, at)))
        allowed = both(allowed, either(look_up(for_z, z), any_z))
        cuts = nonzero(both(allowed, either(look_up(for_c, load_vector(classes, at + 1)), any_c)))
        cuts &= (1 << min(end - at, WIDTH)) - 1
        count += store_places(edges, count, address_of(places, 0), cuts, at)
    edges[count], classes[end] = end, following
    return count


@inlined
def _touches_token(request: Request, space: Workspace, cut: int, stop: int) -> bool:
    for number in range(request.program.early * request.finds_tokens):
        tokens = request.program.steps[number].tokens
        at = next_candidate(tokens, space.text, max(cut - tokens.longest, BEGIN), cut + 1)
        while at <= cut:
            index, end = token_at(tokens, request.enabled, space.text, at, stop)
            if index >= 0 and end >= cut:
                return True
            at = next_candidate(tokens, space.text, at + 1, cut + 1)
    return False


@step
def next_cut(request: Request, space: Workspace, characters: Characters, place: int, end: int) -> int:
    """The first character from `place` on before which the text can be cut in two, or `end`.

    The halves are encoded with no sight of each other. So only a rule about two characters counts, no added token may
    touch the cut, and no whitespace may come before it, which a token after it could swallow.
    """
    cutter, reach, status = request.program.cutter, request.program.reach + 1, space.status
    rules, text, classes, plain = cutter.rules, space.text, space.classes, cutter.any_z & cutter.any_c
    while place < end and plain:
        first, last = max(place - reach, 0), min(place + _SEARCHED, end)
        stop = stage(cutter, space, characters, first, min(last + reach, end))
        has_surrogate, space.status, at = space.status != status, status, BEGIN
        for index in range(first, first if has_surrogate else last):
            is_allowed = index >= place and plain & rules[_A + (classes[at - 1] & 15)] & rules[_B + classes[at]] != 0
            if is_allowed and not (
                is_whitespace(character_before(text, at)[0]) or _touches_token(request, space, at, stop)
            ):
                return index
            at += width_of(text[at])
        place = last
    return end
