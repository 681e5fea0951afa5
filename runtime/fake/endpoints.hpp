// All that a NoC coordinate and an address can reach: cores, DRAM, host memory and the ARC.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "runtime/fake/arc.hpp"
#include "runtime/fake/dram.hpp"
#include "runtime/fake/host_memory.hpp"
#include "runtime/fake/packet.hpp"

namespace fttt::fake {

class Noc;
class Tile;

class Endpoints {
 public:
  // `l1` has a memory for every core. `noc` need not be constructed yet: it is first used when a tile is.
  Endpoints(Context& context, const Floorplan& floorplan, Noc& noc, Dram dram, std::vector<Pages> l1,
            bool powered);
  ~Endpoints();
  Endpoints(const Endpoints&) = delete;
  Endpoints& operator=(const Endpoints&) = delete;

  // Stops the chip unless the range exists and is powered.
  void check(const Location& location, uint64_t bytes, const Culprit& culprit) const;
  // Call it for each request as it is sent, to find two NoCs using one DRAM port.
  void note_use(const Place& place, uint32_t noc, const Culprit& culprit);

  // These take effect at once, on a range that has passed check().
  void read(const Location& from, std::span<std::byte> out, const Culprit& culprit);
  void write(const Location& to, std::span<const std::byte> data, const Culprit& culprit);

  Tile& tile(const Place& place);  // Made on first use.
  const Tile* existing_tile(const Place& place) const { return tiles_[place.node.index()].get(); }
  std::vector<Tile*> existing_tiles() const;
  Arc& arc() { return arc_; }
  Dram& dram() { return dram_; }
  HostMemory& host_memory() { return host_memory_; }

 private:
  struct PortUse {
    uint64_t until = 0;
    uint32_t noc = 0;
    Culprit culprit;
  };

  Context& context_;
  Noc& noc_;
  uint32_t bank_bytes_;
  Dram dram_;
  Arc arc_;
  HostMemory host_memory_;
  std::vector<Pages> l1_;
  size_t l1_used_ = 0;
  std::array<std::unique_ptr<Tile>, Node::count> tiles_;
  std::array<PortUse, Node::count> port_uses_;
};

}  // namespace fttt::fake
