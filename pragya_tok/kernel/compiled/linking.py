"""Compile the entries into one object file, which runs with no Numba."""

import sys
from pathlib import Path

import llvmlite.binding as llvm
from numba import config, types
from numba.core.dispatcher import Dispatcher
from numba.core.registry import cpu_target

from pragya_tok.kernel.compiled import entries
from pragya_tok.kernel.compiled.jit import keep_on_disk
from pragya_tok.kernel.machine import ENTRIES, SYMBOL_PREFIX, Code

# Numba's functions return a status, and their result through a pointer. They fail only on a bounds check.
_WRAPPER = """
define i64 @{name}(i64 %self, i64 %arguments) {{
  %result = alloca i64
  %error = alloca ptr
  %status = call i32 @"{inner}"(ptr %result, ptr %error, i64 %self, i64 %arguments)
  %value = load i64, ptr %result
  %failed = icmp ne i32 %status, 0
  %chosen = select i1 %failed, i64 0, i64 %value
  ret i64 %chosen
}}
"""


def keep_progress(folder: Path) -> None:
    """Keep each function on disk as it is compiled, so that the next job goes on where a short one ended."""
    config.CACHE_DIR = str(folder)
    modules = [module for name, module in sys.modules.items() if name.startswith(f"{__package__}.")]
    for function in {value for module in modules for value in vars(module).values() if isinstance(value, Dispatcher)}:
        # A closure cannot be kept, and an entry's code has to be at hand.
        if function.py_func.__name__ not in ENTRIES and not function.py_func.__closure__:
            # Unoptimised code holds the addresses of the Python functions that it calls. None is ever read.
            keep_on_disk(function)._cache._impl.check_cachable = lambda _: True


def compiled_code() -> Code:
    """Run this under NUMBA_OPT=0. Optimising once, at the end, takes a fraction of the time."""
    triple, cpu, features = cpu_target.target_context.codegen().magic_tuple()
    module = llvm.parse_assembly("")
    for name in ENTRIES:
        entry, signature = getattr(entries, name), (types.int64, types.int64)
        entry.compile(signature)
        compiled = entry.overloads[signature]
        code = compiled.library.get_llvm_str()
        wrapper = _WRAPPER.format(name=SYMBOL_PREFIX + name, inner=compiled.fndesc.mangled_name)
        if "i8*" in code:  # Up to Numba 0.61, pointers have types.
            error = "{ i8*, i32, i8*, i8*, i32 }*"
            wrapper = wrapper.replace("alloca ptr", f"alloca {error}").replace("ptr %result", "i64* %result")
            wrapper = wrapper.replace("ptr %error", f"{error}* %error")
        part = llvm.parse_assembly(code + wrapper)
        for value in (*part.functions, *part.global_variables):
            if not value.is_declaration and not value.name.startswith(SYMBOL_PREFIX):
                value.linkage = "linkonce_odr"
        module.link_in(part)
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and not value.name.startswith(SYMBOL_PREFIX):
            value.linkage = "internal"

    options = {"cpu": cpu, "features": features, "opt": 3, "codemodel": "jitdefault", "jit": True}
    machine = llvm.Target.from_triple(triple).create_target_machine(**options)
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    # The loops that are not vectors already are short, and their set-up would cost more than it saves.
    tuning.loop_vectorization = tuning.loop_unrolling = False
    tuning.slp_vectorization = True
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    needed = [function.name for function in module.functions if function.is_declaration]
    if odd := [name for name in needed if not name.startswith(("Py", "llvm.", "mem"))]:
        raise RuntimeError(f"the compiled code needs {odd[0]}, which only Numba has")
    return Code(machine.emit_object(module), [name for name in needed if name.startswith("Py")])
