#include <fttt/fttw.h>

#include "loader/artifact/artifact.hpp"
#include "loader/artifact/upload.hpp"
#include "runtime/capi/guard.hpp"

int ft_tt_fttw_open(const char* path, ft_tt_fttw* out_artifact) {
  if (out_artifact != nullptr) *out_artifact = {nullptr, 0, {}, nullptr, -1};
  return fttt::capi::guarded([&]() -> fttt::Result<void> {
    FT_TRY(fttt::capi::require("path or out_artifact", path, out_artifact));
    *out_artifact = FT_TRY(fttt::fttw::map(path));
    return {};
  });
}

void ft_tt_fttw_close(ft_tt_fttw* artifact) {
  if (artifact != nullptr) fttt::fttw::unmap(*artifact);
}

const ft_tt_artifact_entry* ft_tt_fttw_find(const ft_tt_fttw* artifact, const char* name) {
  if (artifact == nullptr || artifact->directory == nullptr || name == nullptr) return nullptr;
  for (const auto& entry : std::span{artifact->directory, artifact->header.tensor_count}) {
    if (fttt::fttw::name_of(entry) == name) return &entry;
  }
  return nullptr;
}

uint32_t ft_tt_fttw_tile_bytes(uint32_t format) { return fttt::tile::bytes(fttt::tile::Format{format}); }

int ft_tt_fttw_upload(const ft_tt_fttw* artifact, const ft_tt_artifact_entry* entry,
                      const ft_tt_noc_access* noc, uint16_t x, uint16_t y, uint32_t address,
                      uint32_t chunk_bytes) {
  const uint64_t bytes = entry != nullptr ? entry->byte_count : 0;
  return ft_tt_fttw_upload_range(artifact, entry, 0, bytes, noc, x, y, address, chunk_bytes);
}

int ft_tt_fttw_upload_range(const ft_tt_fttw* artifact, const ft_tt_artifact_entry* entry,
                            uint64_t source_offset, uint64_t source_bytes, const ft_tt_noc_access* noc,
                            uint16_t x, uint16_t y, uint32_t address, uint32_t chunk_bytes) {
  return fttt::capi::guarded([&]() -> fttt::Result<void> {
    FT_TRY(fttt::capi::require("artifact, entry or noc", artifact, entry, noc));
    const auto payload = FT_TRY(fttt::fttw::checked_payload(*artifact, *entry));
    return fttt::fttw::upload_range(payload, source_offset, source_bytes, {*noc, {x, y}, address},
                                    chunk_bytes);
  });
}

int ft_tt_fttw_upload_broadcast_rows(const ft_tt_fttw* artifact, const ft_tt_artifact_entry* entry,
                                     const ft_tt_noc_access* noc, uint16_t x, uint16_t y, uint32_t address,
                                     void* scratch, size_t scratch_bytes) {
  return fttt::capi::guarded([&]() -> fttt::Result<void> {
    FT_TRY(fttt::capi::require("artifact, entry, noc or scratch", artifact, entry, noc, scratch));
    const auto payload = FT_TRY(fttt::fttw::checked_payload(*artifact, *entry));
    return fttt::fttw::upload_broadcast_rows(*entry, payload, {*noc, {x, y}, address},
                                             {static_cast<std::byte*>(scratch), scratch_bytes});
  });
}
