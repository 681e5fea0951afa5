#include "integrations/ggml/core/buffer.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "integrations/ggml/core/operations.hpp"

namespace fttt::plugin {
namespace {

Bytes map_zeros(size_t bytes) {
  void* const start =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) raise(FT_TT_ENOMEM, "cannot map {} bytes: {}", bytes, std::strerror(errno));
  return {static_cast<std::byte*>(start), bytes};
}

}  // namespace

Buffer::Buffer(Card& card, size_t bytes)
    : card_{card}, memory_{map_zeros(bytes)}, is_lent_{false}, is_untouched_{true} {
  count(bytes, bytes);
}

Buffer::Buffer(Card& card, Bytes lent) : card_{card}, memory_{lent}, is_lent_{true}, is_untouched_{false} {}

Buffer::~Buffer() {
  count(-claimed_bytes_, -awaited_bytes_);
  if (!copies_.empty() || !caches_.empty()) card_.forget_plans();
  if (!is_lent_) munmap(memory_.data(), memory_.size());
}

void Buffer::count(int64_t claimed, int64_t awaited) {
  claimed_bytes_ += claimed;
  awaited_bytes_ += awaited;
  card_.claimed_bytes += claimed;
  card_.awaited_bytes += awaited;
}

void Buffer::note_model_tensor(uint64_t bytes) {
  holds_model_ = true;
  count(is_lent_ ? bytes : 0, -awaited_bytes_);
}

// Whole pages go back to the kernel.
void Buffer::zero(Bytes range) const {
  static const auto page_bytes = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  if (range.empty()) return;
  const size_t offset = range.data() - memory_.data();
  const size_t head = std::min(round_up(offset, page_bytes) - offset, range.size());
  const Bytes pages = range.subspan(head, (range.size() - head) / page_bytes * page_bytes);
  if (is_lent_ || madvise(pages.data(), pages.size(), MADV_DONTNEED) != 0)  // It refuses locked pages.
    std::memset(pages.data(), 0, pages.size());
  std::memset(range.data(), 0, head);
  std::memset(pages.data() + pages.size(), 0, range.size() - head - pages.size());
}

void Buffer::read(Bytes range, void* out) {
  fetch(range);
  std::memcpy(out, range.data(), range.size());
  release(range);
}

// For a range that is about to be overwritten. Only what it covers in part must be fetched.
void Buffer::fetch_edges(Bytes range) {
  if (range.empty() || (caches_.empty() && shed_.empty())) return;
  std::erase_if(shed_, [&](const auto& each) {
    return shared_part(range, each.second.tensor.memory()).size() == each.second.tensor.bytes;
  });
  for (const Bytes edge : {range.first(1), range.last(1)}) {
    for (const Cache& cache : caches_) cache.download(edge);
    restore(edge);
  }
}

void Buffer::write(Bytes range, const void* values) {
  fetch_edges(range);
  std::memcpy(range.data(), values, range.size());
  commit(range);
  release(range);
}

void Buffer::fill(Bytes range, uint8_t value) {
  fetch_edges(range);
  std::memset(range.data(), value, range.size());
  commit(range);
  release(range);
}

void Buffer::clear(uint8_t value) {
  if (value != 0 || !copies_.empty()) return fill(memory_, value);
  zero(memory_);
  for (Cache& cache : caches_) cache.clear();
  is_untouched_ = true;
}

void Buffer::fetch(Bytes range) {
  for (const Cache& cache : caches_) cache.download(range);
  if (!holds_model_ || is_lent_) return;
  read_by_host_.insert(range.data());
  restore(range);
}

void Buffer::restore(Bytes range) {
  for (auto next = shed_.upper_bound(range.data());
       next != shed_.end() && !shared_part(range, next->second.tensor.memory()).empty();
       next = shed_.erase(next))
    read_back(next->second);
}

void Buffer::commit(Bytes range) {
  is_untouched_ = false;
  for (Cache& cache : caches_) cache.upload(range);
  const auto is_stale = [&](const auto& each) { return !shared_part(range, each.second.source).empty(); };
  if (std::erase_if(copies_, is_stale) != 0) card_.forget_plans();
}

void Buffer::release(Bytes range) {
  for (const Cache& cache : caches_) {
    for (const size_t half : {0, 1}) zero(cache.whole_positions(half, range));
  }
}

const CardTensor* Buffer::weight(const Tensor& tensor) const {
  const auto found = copies_.find({tensor.data, tensor.encoding, tensor.counts, 0});
  return found != copies_.end() ? &found->second.on_card : nullptr;
}

void Buffer::keep_weight(const Tensor& tensor, CardTensor on_card) {
  copies_[{tensor.data, tensor.encoding, tensor.counts, 0}] = {tensor.memory(), std::move(on_card)};
}

void Buffer::shed(const Tensor& tensor) {
  const auto reader = read_by_host_.lower_bound(tensor.data);
  const std::byte* const end = tensor.data + tensor.bytes;
  if (is_lent_ || !holds_model_ || (reader != read_by_host_.end() && *reader < end)) return;
  shed_.insert_or_assign(end, Shed{tensor, *weight(tensor)});
  zero(tensor.memory());
}

void Buffer::read_back(const Shed& shed) {
  card_.warn_once(
      "restore",
      "the host needs a weight that only the card has, and gets it as the card rounded it; a model "
      "that is mapped from its file keeps its exact values");
  const Tensor& tensor = shed.tensor;
  const size_t width = tensor.counts[0];
  std::vector<float> floats;
  for (size_t first = 0; first < tensor.rows(); first += tile_side) {
    const size_t rows = std::min(tile_side, tensor.rows() - first);
    floats.resize(rows * width);
    or_throw(ft_tt::read_weight_rows(*shed.on_card, first, rows, floats));
    for (size_t row = 0; row < rows; row++)
      card_.host.encode(tensor.encoding, {&floats[row * width], width}, tensor.row(first + row));
  }
}

CardTensor Buffer::row(const Tensor& vector, size_t columns) {
  const CopyKey key{vector.data, vector.encoding, vector.counts, columns};
  if (const auto found = copies_.find(key); found != copies_.end()) return found->second.on_card;
  auto made = card_.evicting([&] { return card_.device.tensor(1, columns, FT_TT_FORMAT_FP32); });
  if (!made && is_refusal(made.error())) return nullptr;
  auto on_card = std::make_shared<const ft_tt::Tensor>(or_throw(std::move(made)));
  std::vector<float> floats(columns);
  fetch(vector.memory());
  for (size_t column = 0; column < columns; column += vector.counts[0]) gather(vector, &floats[column]);
  release(vector.memory());
  or_throw(on_card->write(floats));
  copies_[key] = {vector.memory(), on_card};
  return on_card;
}

Cache* Buffer::cache_at(Bytes range) {
  const auto found = std::ranges::find_if(caches_, [&](const Cache& cache) { return cache.overlaps(range); });
  return found != caches_.end() ? &*found : nullptr;
}

void Buffer::make_cache(const Cache::Halves& halves, size_t head_size) {
  const size_t half_bytes = halves[0].elements() * sizeof(uint16_t);
  const auto has_moved = [&](const Layout& half) { return cache_at({half.data, half_bytes}) != nullptr; };
  if (is_lent_ || std::ranges::any_of(halves, has_moved)) return;
  ft_tt::Result<ft_tt::Tensor> made = tl::make_unexpected(
      ft_tt::Error{FT_TT_ENOMEM, "the card is full, apart from the room that is kept for scratch"});
  if (card_.make_awaited_room(2 * half_bytes))
    made = card_.evicting(
        [&] { return ft_tt::make_cache(card_.device, Cache::options_for(halves, head_size)); });
  if (!made && is_refusal(made.error()))
    return card_.warn_once("cache", "part of the cache stays in host memory: " + made.error().message);
  Cache cache{or_throw(std::move(made)), halves, head_size};
  for (const size_t half : {0, 1}) {
    if (!is_untouched_) cache.upload(cache.memory(half));
  }
  for (const size_t half : {0, 1}) zero(cache.memory(half));
  caches_.push_back(std::move(cache));
  count(0, -std::min<int64_t>(awaited_bytes_, 2 * half_bytes));
}

}  // namespace fttt::plugin
