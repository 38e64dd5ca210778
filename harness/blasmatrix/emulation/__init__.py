"""Another architecture's programs under QEMU: `sysroot` fetches what they need, `qemu` runs it."""
