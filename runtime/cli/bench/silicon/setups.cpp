#include "runtime/cli/bench/silicon/setups.hpp"

#include "firmware/hw/niu.hpp"

namespace fttt::bench::in_core {
namespace {

namespace config = isa::config;
namespace thread_config = isa::thread_config;

constexpr uint32_t face_datums = isa::face_rows * isa::row_datums;
constexpr uint32_t unpacked_from[2] = {0x8'0000, 0x10'0000}, packed_to = 0x12'0000;
constexpr uint32_t stream_source = 0x16'0000, stream_destination = 0x17'0000;

Code thread_word(uint32_t word, uint32_t value) { return tensix({isa::setc16::encode(word, value)}); }

Code config_word(uint32_t word, uint32_t value) {
  return tensix({isa::setdmareg::encode(0, value & 0xFFFF), isa::setdmareg::encode(1, value >> 16),
                 isa::stallwait::encode(isa::stallwait::block_config, isa::stallwait::scalar),
                 isa::wrcfg::encode(word, 0), isa::nop});
}

Code zero_words(std::initializer_list<uint32_t> words) {
  Code code;
  for (const uint32_t word : words) code += config_word(word, 0);
  return code;
}

Code set_up_dst(isa::Format packed) {
  return thread_word(thread_config::config_bank, 0) +
         zero_words({config::format_overrides, config::accumulate, config::dst_access}) +
         config_word(config::alu, config::alu_dst_fp32.mask() |
                                      config::alu_pack_format.put(static_cast<uint32_t>(packed)));
}

// A turn of the loop does what the published one does, which sets the pace of short requests: it waits for
// the initiator, reads the clock and sends between two fences, and looks at a word of L1 after a third.
Guest stream(bool reads, NocCoord sender, uint32_t bytes, uint32_t noc) {
  namespace niu = hw::niu;
  const uint32_t own = niu::pack_xy(sender.x, sender.y), timed = niu::pack_xy(timed_core.x, timed_core.y);
  const uint32_t kind = reads ? niu::ctrl::read | niu::ctrl::reply_wanted : niu::ctrl::write;
  const std::pair<uint32_t, uint32_t> fields[] = {
      {niu::target_low, stream_source},
      {niu::target_high, 0},
      {niu::target_xy, reads ? timed : own},
      {niu::return_low, stream_destination},
      {niu::return_high, 0},
      {niu::return_xy, reads ? own : timed},
      {niu::packet_tag, 0},
      {niu::length, bytes},
      {niu::control, kind | niu::ctrl::static_vc | 1U << niu::ctrl::vc_shift}};
  Code code = set(a, niu::base(noc)) + set(b, 1) + set(c, free_l1);
  for (const auto& [offset, value] : fields) code += store_at(niu::base(noc) + offset, value);
  code += for_ever(lw(d, a, niu::send) + bne(d, zero, -1) + fence() + read_clock() + sw(b, a, niu::send) +
                   fence() + fence() + lw(d, c) + addi(d, d, 0));
  return {noc == 0 ? hw::Hart::brisc : hw::Hart::ncrisc, code, sender};
}

}  // namespace

Code set_up_unpackers(isa::Format format, uint32_t datums) {
  const auto code_of_format = static_cast<uint32_t>(format);
  constexpr uint32_t both = isa::adc::unpacker0 | isa::adc::unpacker1;
  Code code = thread_word(thread_config::config_bank, 0) + thread_word(thread_config::unpack_context, 0) +
              thread_word(thread_config::src_a_set, thread_config::src_a_row_from_address.mask());
  for (const uint32_t unit : {0, 1}) {
    code +=
        config_word(config::unpack_tile[unit], config::unpack_input_format.put(code_of_format) |
                                                   config::unpack_tile_uncompressed.mask() |
                                                   config::unpack_tile_x.put(face_datums)) +
        config_word(config::unpack_shape[unit],
                    config::unpack_shape_y.put(1) | config::unpack_shape_z.put(4)) +
        config_word(config::unpack_mode[unit], config::unpack_output_format.put(code_of_format) |
                                                   config::unpack_throttle.put(config::unpack_full_speed)) +
        config_word(config::unpack_context[unit], config::unpack_uncompressed.mask()) +
        config_word(config::unpack_address[unit], isa::line_before(unpacked_from[unit])) +
        config_word(config::unpack_output_zw[unit], 0);
  }
  return code +
         zero_words({config::unpack0_offset, config::unpack0_output_control, config::unpack0_output_xy}) +
         config_word(config::unpack0_tile_x, face_datums) +
         config_word(config::unpack0_output_base, config::unpack0_row_zero) +
         tensix({isa::adc::zero_xy(both), isa::adc::zero_zw(both), isa::adc::set_datums(both, datums)});
}

Code set_up_math(bool keep_banks) {
  constexpr uint32_t dst_steps[] = {0, thread_config::phase_step.put(1), thread_config::phase_clear.mask(),
                                    thread_config::dst.step.put(isa::block_rows)};
  Code code =
      set_up_dst(isa::Format::fp32) + thread_word(thread_config::math_dst_offset, 0) +
      thread_word(thread_config::src_a_format_from_config, 0) +
      thread_word(thread_config::src_b_format_from_config, 0) +
      thread_word(thread_config::keep_banks, keep_banks ? isa::release_src_a | isa::release_src_b : 0);
  for (uint32_t mode = stay; mode <= next_block; ++mode) {
    code += thread_word(thread_config::math_src_mode + mode, 0) +
            thread_word(thread_config::math_dst_mode + mode, dst_steps[mode]) +
            thread_word(thread_config::math_bias_mode + mode, 0);
  }
  return code + tensix({isa::setrwc::zero_all, isa::sfpu::enable_all_lanes, isa::sfpu::clear_lane_config});
}

Code set_up_packer(isa::Format format) {
  const auto code_of_format = static_cast<uint32_t>(format);
  const uint32_t row_bytes = isa::row_datums * (format == isa::Format::fp32 ? 4 : 2);
  const uint32_t face_bytes = isa::face_rows * row_bytes;
  constexpr uint32_t first_row = thread_config::pack_y_clear.mask();
  return set_up_dst(format) +
         thread_word(thread_config::pack_mode + next_rows, thread_config::pack_y_step.put(4)) +
         thread_word(thread_config::pack_mode + next_face, first_row | thread_config::pack_z_step.mask()) +
         thread_word(thread_config::pack_mode + first_face, first_row | thread_config::pack_z_clear.mask()) +
         zero_words({config::pack_output_xy, config::pack_output_zw, config::pack_output_base,
                     config::pack_row_masks, config::pack_sections, config::pack_extras,
                     config::pack_dst_offset}) +
         config_word(config::pack_read, config::pack_read_32_bit.mask()) +
         config_word(config::pack_edge, config::pack_edge_columns.mask()) +
         config_word(config::pack_counters, config::pack_counters_rows.put(isa::face_rows)) +
         config_word(config::pack_input_xy, config::y_stride.put(row_bytes)) +
         config_word(config::pack_input_zw,
                     config::z_stride.put(face_bytes) | config::w_stride.put(4 * face_bytes)) +
         config_word(config::pack_formats, config::pack_uncompressed.mask() |
                                               config::pack_input_format.put(code_of_format) |
                                               config::pack_output_format.put(code_of_format)) +
         config_word(config::pack_address, isa::line_before(packed_to)) +
         tensix({isa::adc::zero_xy(isa::adc::packer), isa::adc::zero_zw(isa::adc::packer),
                 isa::adc::set_datums(isa::adc::packer, isa::row_datums)});
}

Code give_banks() {
  constexpr uint32_t hand_over = isa::unpacr::hand_over_zeros.mask();
  return tensix({isa::unpacr::zero_bank(0) | hand_over, isa::unpacr::zero_bank(1) | hand_over});
}

Guest writes_to_itself(uint32_t bytes, uint32_t noc) { return stream(false, timed_core, bytes, noc); }
Guest reads_from_itself(uint32_t bytes) { return stream(true, timed_core, bytes, 0); }
Guest neighbour_writes(uint32_t bytes) { return stream(false, neighbour, bytes, 0); }
Guest neighbour_reads(uint32_t bytes) { return stream(true, neighbour, bytes, 0); }

}  // namespace fttt::bench::in_core
