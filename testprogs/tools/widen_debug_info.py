"""Gives an ELF file a gigabyte of debug info in 8,192 more units. Only their headers take up disk space.

Usage: widen_debug_info.py FILE
"""
import struct
import sys

UNITS: int = 8192
UNIT_SIZE: int = 128 << 10

with open(sys.argv[1], "r+b") as file:
    elf = file.read()
    (table,), (count, names_index) = struct.unpack_from("<Q", elf, 0x28), struct.unpack_from("<HH", elf, 0x3C)
    (names,) = struct.unpack_from("<Q", elf, table + 64 * names_index + 24)
    header = next(
        at
        for at in range(table, table + 64 * count, 64)
        if elf.startswith(b".debug_info\0", names + struct.unpack_from("<I", elf, at)[0])
    )
    offset, size = struct.unpack_from("<QQ", elf, header + 24)
    info = elf[offset : offset + size]
    file.write(info)
    for unit in range(UNITS):
        file.seek(len(elf) + size + unit * UNIT_SIZE)
        file.write(struct.pack("<I", UNIT_SIZE - 4) + info[4:128])
    file.truncate(len(elf) + size + UNITS * UNIT_SIZE)
    file.seek(header + 24)
    file.write(struct.pack("<QQ", len(elf), size + UNITS * UNIT_SIZE))
