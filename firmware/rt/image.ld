/* Two segments, with abi::Control and the mailbox between them. firmware/abi/l1.hpp has the same addresses.
 *
 * Every core gets the first segment. Only workers get the second, since the gateway has other uses for that part
 * of L1. Code and constants go to the second unless they are named below.
 * "Prohibited cross reference" means that the gateway uses something that is not named: add it. */
ENTRY(_start)
SECTIONS {
  .common 0 : {
    KEEP(*(.entry))
    *(.text*.start_hart .text*.memset .text*.memcpy)
    *(.*._ZN4fttt2rt4Hart* .*._ZNK4fttt2rt4Hart* .*._ZN4fttt2rt3Noc* .*._ZNK4fttt2rt3Noc*)
    *(.*._ZN*4fttt2rt*gateway* .*._ZN*4fttt2rt*6Intake* .*._ZN*4fttt2rt*7Outflow* .*._ZN*4fttt2rt*9Exchanger*)
    /* Constants that the compiler pools, and does not name. */
    *(.rodata .rodata.cst* .srodata .srodata.cst*)
  }
  /* The gateway never runs this, but there is room for it here. */
  .mover : {
    *(.text*._ZN4fttt2rt13lead_launches*)
    *(.text*._ZN4fttt6kernel*MoverRole* .text*._ZN4fttt6kernel*StreamRole* .text*._ZN4fttt6kernel*Walker*)
    *(.text*._ZN4fttt6kernel*read_column* .text*._ZN4fttt6kernel*UnpackRole* .text*._ZN4fttt6kernel*PackRole*)
  }
  ASSERT(. <= 0x8000, "the first segment runs into abi::Control")

  .worker 0x9000 : {
    KEEP(*(.worker_entry))
    /* The self-test comes first: a packer that older firmware left in mid-tile can write from 0x19000 up. */
    *(.*._ZN*4fttt2rt*self_test* .*._ZN4fttt6tensix*)
    *(.text* .rodata* .srodata*)
  }
  ASSERT(. <= 0x15000, "the second segment runs into abi::l1::launch")

  .data : { *(.data*) *(.sdata*) *(.bss*) *(.sbss*) }
  /DISCARD/ : { *(.eh_frame*) *(.comment) }
  ASSERT(SIZEOF(.data) == 0, "five harts share this image, so it can have no mutable globals")
}
NOCROSSREFS_TO(.worker .common)
NOCROSSREFS_TO(.mover .common)
