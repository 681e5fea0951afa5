/* Merges each function's own sections for the static library, where their headers would be a third of it. */
SECTIONS {
  .text 0 : { *(.text .text.*) }
  .rodata 0 : { *(.rodata .rodata.*) }
  .gcc_except_table 0 : { *(.gcc_except_table .gcc_except_table.*) }
  .data.rel.ro 0 : { *(.data.rel.ro .data.rel.ro.*) }
  .data 0 : { *(.data .data.*) }
  .bss 0 : { *(.bss .bss.*) }
  .eh_frame 0 : { KEEP(*(.eh_frame)) }
  .init_array 0 : { KEEP(*(.init_array)) }
}
