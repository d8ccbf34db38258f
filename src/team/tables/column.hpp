// A shard's array that is either one buffer on the device, or spilled and of any length.
#pragma once

#include <memory>

#include "device/spill.hpp"

namespace shardwork {

template <class T>
class Column {
 public:
  explicit Column(Device& device) : device_(&device), held_(device, 0) {}

  i64 size() const { return spill_ ? spill_->size() / item_bytes : held_.size(); }

  /// Keeps all its items on the device.
  void hold(Buffer<T> items) { held_ = std::move(items); }
  /// Spills these items after the others.
  void append(Buffer<T> items) {
    if (items.size() == 0) return;
    if (!spill_) spill_ = std::make_unique<Spill>(*device_);
    spill_->append(std::move(items).template as<u8>());
  }
  /// Frees the device of what it holds.
  void spill() { append(std::exchange(held_, Buffer<T>(*device_, 0))); }

  /// These items; no earlier ones are read again. What is held is taken all at once, and is not copied.
  Buffer<T> take(Range range) {
    if (!spill_) return std::exchange(held_, Buffer<T>(*device_, 0));
    Buffer<T> items = read({range});
    spill_->forget_before(range.end * item_bytes);
    read_ahead({{range.end, lesser(range.end + range.size(), size())}});
    return items;
  }

  // For spilled items, which are taken end to end.
  Buffer<T> read(const std::vector<Range>& parts) {
    return spill_ ? spill_->read(bytes_of(parts)).template as<T>() : Buffer<T>(*device_, 0);
  }
  void read_ahead(const std::vector<Range>& parts) {
    if (spill_) spill_->read_ahead(bytes_of(parts));
  }
  /// `from` is memory of the device.
  void write(Range range, const T* from) {
    if (range.size() > 0) spill_->write(range.begin * item_bytes, from, range.size() * item_bytes);
  }
  T at(i64 index) const { return bits_as<T>(spill_->word_at(index * item_bytes)); }

 private:
  static constexpr i64 item_bytes = sizeof(T);

  static Spill::Parts bytes_of(std::vector<Range> parts) {
    for (Range& part : parts) part = {part.begin * item_bytes, part.end * item_bytes};
    return parts;
  }

  Device* device_;
  Buffer<T> held_;
  std::unique_ptr<Spill> spill_;
};

}  // namespace shardwork
