#include "graph/build/dense_ids.hpp"

#include "device/algorithms/select.hpp"

namespace shardwork::graph {
namespace {

// Fewer ids are hashed and sorted in less time than a GPU takes to report their span.
constexpr i64 fewest_rows = 2048;
constexpr i64 sampled_rows = 1 << 17;

struct MarkId {
  IdBatch ids;
  u64 least;
  u32* bitmap;

  SW_HD void operator()(i64 index) const { set_bit(bitmap, static_cast<i64>(ids[index] - least)); }
};

struct WriteWord {
  IdBatch ends;
  u64 least;
  SelectionView present;
  WordLayout layout;
  u64* words;

  SW_HD u32 slot_of(u64 id) const {
    const auto place = static_cast<i64>(id - least);
    return static_cast<u32>(present.words == nullptr ? place : present.rank(place));
  }
  SW_HD void operator()(i64 edge) const {
    words[edge] = layout.join(slot_of(ends[(2 * edge) + 1]), slot_of(ends[2 * edge]));
  }
};

// The bitmap takes half a byte for each id of the span. One that stays in cache may be far sparser.
u64 widest_span(const EdgeReader& reader) {
  constexpr i64 cached_span = 1 << 25;
  const i64 ids = reader.most_ids();
  return lesser(greater(2 * ids, lesser(cached_span, 128 * ids)), 64 * reader.plan().ids);
}

}  // namespace

std::optional<DenseIds> DenseIds::find(Communicator& team, EdgeReader& reader) {
  Device& device = team.device();
  const i64 most_size = reader.plan().ids / 4 * 3;
  if (const std::optional<i64> vertices = reader.kept_vertices(); vertices && team.size() == 1) {
    if (*vertices > most_size) return std::nullopt;
    return DenseIds(device, 0, *vertices, {});
  }
  if (!reader.is_resident() || reader.rows() < fewest_rows) return std::nullopt;
  const auto is_narrow = [&](IdExtremes ids) {
    return static_cast<u64>(ids.greatest) - static_cast<u64>(ids.least) < widest_span(reader);
  };
  if (reader.rows() > sampled_rows && !is_narrow(reader.find_extremes(sampled_rows))) return std::nullopt;
  const IdExtremes extremes = reader.find_extremes(reader.rows());
  if (!is_narrow(extremes)) return std::nullopt;

  const i64 span = extremes.greatest - extremes.least + 1;
  const auto bitmap = Buffer<u32>::zeroed(device, bitmap_words(span));
  const auto mark = [&](const IdBatch& ids) {
    team.report("reading edges", 0);
    for_each(device, ids.count, MarkId{ids, static_cast<u64>(extremes.least), bitmap.data()});
  };
  reader.for_ends({0, reader.rows()}, mark);
  reader.for_vertices(mark);
  Selection present(bitmap, span);
  const i64 size = present.size();
  if (size > most_size) return std::nullopt;
  return DenseIds(device, extremes.least, size, size == span ? Selection() : std::move(present));
}

void DenseIds::write_words(const IdBatch& ends, u64* words) const {
  for_each(*device_, ends.count / 2,
           WriteWord{ends, static_cast<u64>(least_), present_.view(), layout(), words});
}

Buffer<u64> DenseIds::take_ids() && {
  if (present_.size() == 0) return sequence<u64>(*device_, size_, least_);
  const Buffer<u64> places = std::exchange(present_, {}).indices().as<u64>();
  Buffer<u64> ids(*device_, size_);
  shift(*device_, places.data(), size_, least_, ids.data());
  return ids;
}

}  // namespace shardwork::graph
