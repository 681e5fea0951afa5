ENTRY(_start)
SECTIONS {
  . = 0;
  .text : { KEEP(*(.entry)) *(.text*) *(.rodata*) *(.srodata*) }
  .data : { *(.data*) *(.sdata*) *(.bss*) *(.sbss*) }
  /DISCARD/ : { *(.eh_frame*) *(.comment) }
  ASSERT(SIZEOF(.data) == 0, "five harts share this image, so it can have no mutable globals")
  ASSERT(. <= 0x8000, "the image runs into abi::Control")
}
