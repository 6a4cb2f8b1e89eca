"""What Python calls. Each of these is a C function `(self, arguments)` that returns an object; see `Machine`."""

from pragya_tok.kernel.compiled import cpython, jobs
from pragya_tok.kernel.compiled.bpe import fill_tables
from pragya_tok.kernel.compiled.cpython import argument, int_argument, memory_of, new_int
from pragya_tok.kernel.compiled.cuts import next_cut
from pragya_tok.kernel.compiled.holes import clear, fill_holes
from pragya_tok.kernel.compiled.jit import inlined, step
from pragya_tok.kernel.compiled.lists import INTS, fill_list, join_tokens, list_of_lists, pin
from pragya_tok.kernel.compiled.records import buffer_at, record_at
from pragya_tok.kernel.compiled.staging import characters_of, is_exact_str, length_of
from pragya_tok.kernel.compiled.texts import encode_stretch
from pragya_tok.kernel.compiled.trie import fill_trie
from pragya_tok.kernel.memory import NO_LIMIT, NO_ROUND, SHORT_TEXT, Helper, Request, SharedInts, Shortcut, Workspace
from pragya_tok.kernel.structs import Bytes, Ints, Words
from pragya_tok.kernel.tables import Model, Texts

_request_at, _shortcut_at, _helper_at = record_at(Request), record_at(Shortcut), record_at(Helper)
_model_at, _space_at, _texts_at = record_at(Model), record_at(Workspace), record_at(Texts)
_shared_ints_at = record_at(SharedInts)
_bytes_at, _ints_at, _words_at = buffer_at(Bytes), buffer_at(Ints), buffer_at(Words)


@inlined
def _bytes(arguments: int, index: int) -> Bytes:
    address, size = memory_of(argument(arguments, index))
    return _bytes_at(address, size)


@inlined
def _ints(arguments: int, index: int) -> Ints:
    address, size = memory_of(argument(arguments, index))
    return _ints_at(address, size // 4)


@inlined
def _words(arguments: int, index: int) -> Words:
    address, size = memory_of(argument(arguments, index))
    return _words_at(address, size // 8)


@step
def encode_one(bound: int, arguments: int) -> int:
    """`(text)` gives a list of ids, or `None` for a text that needs the general path. It keeps the GIL."""
    shortcut, text = _shortcut_at(cpython.as_int(cpython.tuple_item(bound, 0))), argument(arguments, 0)
    job, request = shortcut.job, shortcut.request
    # Making the list may collect garbage, and so run Python code that comes here again.
    if is_exact_str(job.layout, text) and not job.is_busy and not request.cache.is_full:
        length, space = length_of(job.layout, text), job.space
        if length <= SHORT_TEXT:
            job.is_busy, space.out_used, space.columns = True, 0, 1
            clear(space)
            encode_stretch(request, space, characters_of(job.layout, text), (0, length, length), 0, NO_LIMIT)
            fill_holes(request, space)
            is_done = not space.status
            ids = cpython.new_list(0) if is_done else 0
            if ids and not fill_list(shortcut.ints, ids, space.out, 0, space.out_used, INTS):
                ids = cpython.given_up(ids)
            job.is_busy = False
            if is_done:
                return ids
    cpython.hold(shortcut.none)
    return shortcut.none


@step
def start_job(_: int, arguments: int) -> int:
    """`(job, request, texts, beside, columns, limit)` gives the count of characters, or NOT_TEXTS."""
    job = jobs.job_at(int_argument(arguments, 0))
    job.request, job.texts = _request_at(int_argument(arguments, 1)), argument(arguments, 2)
    address, size = memory_of(argument(arguments, 3))
    job.beside, job.columns, job.limit = address if size else 0, int_argument(arguments, 4), int_argument(arguments, 5)
    job.row = job.place = job.characters_done = job.written = 0
    job.uncollected = NO_ROUND
    job.characters_left = jobs.count_characters(job, cpython.tuple_size(job.texts))
    return new_int(job.characters_left)


@step
def run_job(_: int, arguments: int) -> int:
    """`(job, pool, threads, target, offsets, statuses)`"""
    job, pool = jobs.job_at(int_argument(arguments, 0)), jobs.pool_at(int_argument(arguments, 1))
    job.threads = int_argument(arguments, 2)
    target, offsets, statuses = _ints(arguments, 3), _words(arguments, 4), _bytes(arguments, 5)
    thread = cpython.release_gil()
    all_statuses = jobs.run(job, pool, target, offsets, statuses)
    cpython.take_gil(thread)
    return new_int(all_statuses)


@step
def help_forever(helper: int, _: int) -> int:
    """The function of a thread that Python knows nothing of."""
    jobs.help_forever(_helper_at(helper))
    return 0


@step
def find_cut(_: int, arguments: int) -> int:
    """`(job, request, text, start, end)`"""
    job, request = jobs.job_at(int_argument(arguments, 0)), _request_at(int_argument(arguments, 1))
    characters = characters_of(job.layout, argument(arguments, 2))
    return new_int(next_cut(request, job.space, characters, int_argument(arguments, 3), int_argument(arguments, 4)))


@step
def pin_ints(_: int, arguments: int) -> int:
    """`(shared ints)`"""
    pin(_shared_ints_at(int_argument(arguments, 0)))
    return new_int(0)


@step
def make_lists(_: int, arguments: int) -> int:
    """`(shared ints, values, offsets, values for each item)`"""
    shared = _shared_ints_at(int_argument(arguments, 0))
    return list_of_lists(shared, _ints(arguments, 1), _words(arguments, 2), int_argument(arguments, 3))


@step
def decode(_: int, arguments: int) -> int:
    """`(texts, skipped, ids, first, out)`"""
    texts, skipped, out = _texts_at(int_argument(arguments, 0)), _bytes(arguments, 1), _bytes(arguments, 4)
    return new_int(join_tokens(texts, skipped, argument(arguments, 2), int_argument(arguments, 3), out))


@step
def build_trie(_: int, arguments: int) -> int:
    """`(slots, data, starts, values)`"""
    return new_int(fill_trie(_words(arguments, 0), _bytes(arguments, 1), _ints(arguments, 2), _ints(arguments, 3)))


@step
def build_merges(_: int, arguments: int) -> int:
    """`(model, workspace, symbols by length, splits, whole pieces)`"""
    model, space = _model_at(int_argument(arguments, 0)), _space_at(int_argument(arguments, 1))
    fill_tables(model, space, _ints(arguments, 2), _ints(arguments, 3), int_argument(arguments, 4))
    return new_int(0)
