# Sends NoC requests from BRISC and times them. It is assembly so that the loop's length does not depend on a
# compiler. struct Job in traffic.cpp describes the words at JOB.

        .equ JOB, 0x1000
        .equ INITIATOR, 0               # Offsets in the job.
        .equ COUNTER, 4
        .equ REMOTE_XY_REGISTER, 8
        .equ FIRST_PACKET, 12
        .equ ROUNDS, 16
        .equ PACKETS_PER_ROUND, 20
        .equ REPLIES_PER_PACKET, 24
        .equ REPLIES_LEFT_OPEN, 28
        .equ PADDING_CYCLES, 32
        .equ REMOTE_ADDRESS_REGISTER, 36
        .equ REMOTE_ADDRESS, 40
        .equ STRIDE_BYTES, 44
        .equ SETTINGS, 48               # Pairs of a register's address and its value, up to a zero.
        .equ START, 0xF04               # What the cycle counter reads when all cores begin.
        .equ SCRATCH, 0xE00             # Stands in for the initiator during the rehearsal.
        .equ RESULT, 0xF00              # Cycles taken.

        .equ LENGTH, 0x20               # Offsets in an initiator.
        .equ SEND, 0x40
        .equ CYCLES_LOW, 0xFFB121F0
        .equ MOST_PADDING, 64

        .option norelax
        li      s0, JOB
        li      a6, 1                   # The first pass sends nothing, and fills the instruction cache.
        addi    t0, s0, SETTINGS
set:    lw      t1, 0(t0)
        beqz    t1, prepare
        lw      t2, 4(t0)
        sw      t2, 0(t1)
        addi    t0, t0, 8
        j       set

prepare:
        lw      s1, INITIATOR(s0)
        lw      s2, COUNTER(s0)
        lw      s3, REMOTE_XY_REGISTER(s0)
        lw      s4, FIRST_PACKET(s0)
        lw      s5, ROUNDS(s0)
        lw      s6, PACKETS_PER_ROUND(s0)
        lw      s7, REPLIES_PER_PACKET(s0)
        lw      s8, REPLIES_LEFT_OPEN(s0)
        lw      a3, REMOTE_ADDRESS_REGISTER(s0)
        lw      a4, REMOTE_ADDRESS(s0)
        lw      a5, STRIDE_BYTES(s0)
        lw      t0, PADDING_CYCLES(s0)
        slli    t0, t0, 2
        lla     s9, padded
        sub     s9, s9, t0
        lw      s10, 0(s2)              # What the counter will read once all is answered.
        li      s11, 1
        li      a0, CYCLES_LOW
        beqz    a6, timed
        li      s1, SCRATCH
        sw      zero, SEND(s1)
        mv      s3, s1
        mv      a3, s1
        li      s5, 1
        li      s6, 1
        li      s7, 0
        j       round

timed:  li      t1, START
        lw      t1, 0(t1)
        fence
early:  lw      a1, 0(a0)
        sub     t0, a1, t1
        bltz    t0, early
        lw      a1, 0(a0)

round:  mv      a2, s6
packet: lw      t0, 0(s4)               # From here to the branch back: 22 cycles and the padding.
        lw      t1, 4(s4)
        lw      s4, 8(s4)
        lw      t2, SEND(s1)
        add     s10, s10, s7            # These two run while that load is answered.
        addi    a2, a2, -1
        bnez    t2, busy
free:   sw      t0, 0(s3)
        sw      t1, LENGTH(s1)
        sw      a4, 0(a3)
        jr      s9
        .rept MOST_PADDING
        nop
        .endr
padded: sw      s11, SEND(s1)
        .rept 4                         # The vendor's fastest loop takes that much longer than ours.
        nop
        .endr
        add     a4, a4, a5
        bnez    a2, packet

        addi    s5, s5, -1
        bnez    s5, wait
        li      s8, 0                   # The last round waits for everything.
wait:   lw      t0, 0(s2)
        sub     t0, s10, t0
        bgtu    t0, s8, wait
        bnez    s5, round

        lw      t0, 0(a0)
        sub     t0, t0, a1
        li      t1, RESULT
        beqz    a6, report
        li      a6, 0
        j       prepare
report: sw      t0, 0(t1)
done:   j       done

busy:   lw      t2, SEND(s1)
        bnez    t2, busy
        j       free
