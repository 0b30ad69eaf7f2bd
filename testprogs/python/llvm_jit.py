"""Compiles many functions with LLVM's MCJIT, as Numba does. Needs llvmlite. Usage: llvm_jit.py COUNT"""

import sys
import time

import llvmlite.binding as llvm

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()
machine = llvm.Target.from_default_triple().create_target_machine()
engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
began = time.monotonic()
for index in range(int(sys.argv[1])):
    engine.add_module(llvm.parse_assembly(f"define i32 @f{index}(i32 %x) {{\n%y = add i32 %x, {index}\nret i32 %y\n}}"))
    engine.finalize_object()
print(f"loop {time.monotonic() - began:.6f}")
