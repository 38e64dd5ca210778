"""`compile_kernels.py nvrtc|hiprtc OPTION`: compile the JSON list of sources on standard input.

It prints each one's errors, or null. A process of its own, since hiprtc's LLVM and PoCL's clash.
"""

import ctypes
import json
import sys
from ctypes.util import find_library


def errors(source, prefix, option):
    library = ctypes.CDLL(find_library(prefix))

    def call(function, *arguments):
        return getattr(library, prefix + function)(*arguments)

    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    call("CreateProgram", ctypes.byref(program), source.encode(), b"reduce.cu", 0, None, None)
    options = (ctypes.c_char_p * 2)(b"--std=c++17", option.encode())
    if call("CompileProgram", program, len(options), options) == 0:
        return None
    call("GetProgramLogSize", program, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value + 1)
    call("GetProgramLog", program, log)
    return log.value.decode()


if __name__ == "__main__":
    print(json.dumps([errors(source, *sys.argv[1:]) for source in json.load(sys.stdin)]))
