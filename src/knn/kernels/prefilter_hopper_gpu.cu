// Prefilter on Hopper. Each warpgroup takes 128 entries through their range, a panel of rows at a time, while
// the codes of the next steps are on their way to shared memory.
#include "device/cuda/limits.hpp"
#include "knn/kernels/tile.cuh"
#include "knn/kernels/warpgroup.cuh"

namespace shardwork::knn {
namespace {

// A thread sees four queries, its mates, and 32 rows of each panel.
constexpr int mates = 4;

template <int Groups, int Stages>
struct Staging {
  static constexpr int entries = Groups * Panel::rows;

  Panel queries[Stages][Groups];
  Panel rows[Stages];
  Summary summaries[Stages][Panel::rows];
  u32 lists[entries];
  u32 ranges[entries];
};

/// A step multiplies 128 columns of a panel.
struct Step {
  u32 first_row;
  int first_byte = 0;
  int stage = 0;

  __device__ void advance(int stride, int stages) {
    first_byte += Panel::row_bytes;
    stage = stage + 1 == stages ? 0 : stage + 1;
    if (first_byte < stride) return;
    first_byte = 0;
    first_row += Panel::rows;
  }
};

/// The entries [members.begin, members.end) of a block, on their way through some rows.
template <int Groups, int Stages>
class PanelSweep {
 public:
  __device__ PanelSweep(const Prefilter& prefilter, Staging<Groups, Stages>& staging, Range members,
                        Range rows)
      : prefilter_(prefilter),
        staging_(staging),
        stride_(prefilter.entries.pairing.shape.code_stride()),
        first_(static_cast<u32>(rows.begin)),
        end_(static_cast<u32>(rows.end)) {
#pragma unroll
    for (int mate = 0; mate < mates; ++mate) {
      const bool is_member = members.contains(entry_of(mate));
      filters_[mate] = is_member ? prefilter.filters[staging.lists[entry_of(mate)]] : Filter::closed();
    }
#pragma unroll
    for (int turn = 0; turn < Panel::pieces_per_row; ++turn) {
      const int entry = copied_row(turn);
      copied_lists_[turn] = members.contains(entry) ? staging.lists[entry] : no_row;
    }
  }

  __device__ void run() {
    const int steps_per_panel = (stride_ + Panel::row_bytes - 1) / Panel::row_bytes;
    const bool keeps_queries = Stages % steps_per_panel == 0;
    Step ahead{first_};
    int copied = 0;
    const auto copy_ahead = [&] {
      if (ahead.first_row < end_) {
        if (copied++ < Stages || !keeps_queries) copy_queries(ahead);
        copy_rows(ahead);
      }
      end_copy_group();
      ahead.advance(stride_, Stages);
    };
    for (int stage = 1; stage < Stages; ++stage) copy_ahead();

    Dots dots[2];
    for (Step step{first_}; step.first_row < end_;) {
      const u32 first_row = step.first_row;
      int stage = 0;
      for (; step.first_row == first_row; step.advance(stride_, Stages)) {
        await_copy_groups<Stages - 2>();
        __syncthreads();
        start_products(step, dots);
        copy_ahead();
        write_passed();
        await_products();
        stage = step.stage;
      }
      for (Dots& half : dots) half.pin();
      filter(dots, staging_.summaries[stage], first_row);
    }
    write_passed();
    __syncthreads();
  }

 private:
  static constexpr int threads = Groups * warpgroup_threads;
  static constexpr int rows_per_turn = threads / Panel::pieces_per_row;

  __device__ static int thread() { return static_cast<int>(threadIdx.x); }
  __device__ static int group() { return thread() / warpgroup_threads; }
  __device__ static int entry_of(int mate) {
    return (Panel::rows * group()) + (64 * (mate / 2)) + (16 * (warp_in_block() % 4)) + (8 * (mate % 2)) +
           (lane_number() / 4);
  }
  __device__ static int row_of_bit(int bit) {
    return (8 * (bit / 2)) + (2 * (lane_number() % 4)) + (bit % 2);
  }
  __device__ static int copied_row(int turn) {
    return (turn * rows_per_turn) + (thread() / Panel::pieces_per_row);
  }

  __device__ void copy_piece(Panel& panel, int place, const i8* codes, u32 row, bool is_present,
                             const Step& step) const {
    const int piece = thread() % Panel::pieces_per_row;
    const int byte = step.first_byte + (16 * piece);
    start_copy(panel.piece(place, piece), codes + byte + (u64{row} * static_cast<u32>(stride_)),
               is_present && byte < stride_);
  }

  __device__ void copy_queries(const Step& step) const {
#pragma unroll
    for (int turn = 0; turn < Panel::pieces_per_row; ++turn) {
      copy_piece(staging_.queries[step.stage][turn * rows_per_turn / Panel::rows],
                 copied_row(turn) % Panel::rows, prefilter_.entries.pairing.queries.codes,
                 copied_lists_[turn], copied_lists_[turn] != no_row, step);
    }
  }

  __device__ void copy_rows(const Step& step) const {
    const CodedRows& block = prefilter_.entries.pairing.block;
#pragma unroll
    for (int turn = 0; turn < Panel::rows / rows_per_turn; ++turn) {
      const u32 row = step.first_row + copied_row(turn);
      copy_piece(staging_.rows[step.stage], copied_row(turn), block.codes, row, row < end_, step);
    }
    if (step.first_byte + Panel::row_bytes < stride_ || thread() >= Panel::rows) return;
    const u32 row = step.first_row + thread();
    start_copy(&staging_.summaries[step.stage][thread()], block.summaries + row, row < end_);
  }

  __device__ void start_products(const Step& step, Dots (&dots)[2]) const {
    begin_products();
#pragma unroll
    for (int byte = 0; byte < Panel::row_bytes; byte += 32) {
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        dots[half].start_product(staging_.queries[step.stage][group()].descriptor(64 * half, byte),
                                 staging_.rows[step.stage].descriptor(0, byte), step.first_byte + byte > 0);
      }
    }
    end_products();
  }

  /// Claims places for the rows that pass. They are written a step later, when the claims have come back.
  __device__ void filter(const Dots (&dots)[2], const Summary* summaries, u32 first_row) {
    u32 signs[mates] = {};
#pragma unroll
    for (int bit = 31; bit >= 0; --bit) {
      const auto other = bits_as<Summary>(reinterpret_cast<const float4*>(summaries)[row_of_bit(bit)]);
#pragma unroll
      for (int mate = 0; mate < mates; ++mate) {
        const float margin = filters_[mate].margin(dots[mate / 2].values[bit / 2][mate % 2][bit % 2], other);
        signs[mate] = __funnelshift_l(bits_as<u32>(margin), signs[mate], 1);
      }
    }
    const u32 present = present_bits<Panel::rows>(end_ - first_row);
    passed_from_ = first_row;
#pragma unroll
    for (int mate = 0; mate < mates; ++mate) {
      passed_[mate] = ~signs[mate] & present;
      if (passed_[mate] == 0) continue;
      places_[mate] =
          atomicAdd(prefilter_.shortlists.counts + staging_.lists[entry_of(mate)], count_bits(passed_[mate]));
    }
  }

  __device__ void write_passed() {
    const Shortlists& shortlists = prefilter_.shortlists;
    if ((passed_[0] | passed_[1] | passed_[2] | passed_[3]) == 0) return;
#pragma unroll
    for (int mate = 0; mate < mates; ++mate) {
      u32 rest = passed_[mate];
      if (rest == 0) continue;
      passed_[mate] = 0;
      if (places_[mate] + count_bits(rest) > static_cast<u32>(shortlists.capacity)) {
        filters_[mate] = Filter::closed();
        continue;
      }
      u32* next =
          shortlists.rows + (i64{staging_.lists[entry_of(mate)]} * shortlists.capacity) + places_[mate];
      for (; rest != 0; rest &= rest - 1)
        *next++ = passed_from_ + row_of_bit(__ffs(static_cast<int>(rest)) - 1);
    }
  }

  const Prefilter& prefilter_;
  Staging<Groups, Stages>& staging_;
  int stride_;
  u32 first_;  // rows count from the block's first
  u32 end_;
  Filter filters_[mates];
  u32 copied_lists_[Panel::pieces_per_row];
  u32 passed_[mates] = {};
  u32 places_[mates] = {};
  u32 passed_from_ = 0;
};

template <int Groups, int Stages>
__global__ void __launch_bounds__(Groups* warpgroup_threads, 2 / Groups)
    panel_prefilter_kernel(const __grid_constant__ Prefilter prefilter) {
  using Shared = Staging<Groups, Stages>;
  extern __shared__ u8 unaligned[];
  auto& staging = *reinterpret_cast<Shared*>(
      unaligned + ((0 - static_cast<u32>(__cvta_generic_to_shared(unaligned))) % alignof(Shared)));
  const Entries& entries = prefilter.entries;
  const i64 first = i64{blockIdx.x} * Shared::entries;
  const i64 count = lesser<i64>(Shared::entries, entries.count - first);
  const i64 own = first + lesser<i64>(threadIdx.x, count - 1);
  const u32 own_range = staging.ranges[threadIdx.x] = entries.ranges[own];
  const u32 own_list = staging.lists[threadIdx.x] = entries.lists[own];
  const bool is_open = !prefilter.filters[own_list].is_closed();
  __syncthreads();

  for (Range members; members.end < count;) {
    const u32 range = staging.ranges[members.end];
    const bool is_member = threadIdx.x < count && own_range == range;
    members = {members.end, members.end + __syncthreads_count(is_member)};
    const Range rows = part_of_range(entries, range, Panel::rows);
    if (rows.size() > 0 && __syncthreads_or(is_member && is_open) != 0)
      PanelSweep<Groups, Stages>(prefilter, staging, members, rows).run();
  }
}

template <int Groups, int Stages>
void launch_panels(Device& device, const Prefilter& prefilter) {
  using Shared = Staging<Groups, Stages>;
  constexpr int bytes = sizeof(Shared) + alignof(Shared);
  allow_shared_bytes(panel_prefilter_kernel<Groups, Stages>, bytes);
  panel_prefilter_kernel<Groups, Stages>
      <<<prefilter_grid(prefilter, Shared::entries), Shared::entries, bytes, stream_of(device)>>>(prefilter);
  check_launch();
}

// No other GPU has code for the kernel, nor has Hopper if it is made to run PTX.
bool has_panels() {
  cudaFuncAttributes attributes{};
  if (cudaFuncGetAttributes(&attributes, panel_prefilter_kernel<1, 3>) == cudaSuccess) return true;
  cudaGetLastError();
  return false;
}

}  // namespace

bool prefilter_by_panels(Device& device, const Prefilter& prefilter) {
  if (attribute_of(device, cudaDevAttrComputeCapabilityMajor) != 9 || !has_panels()) return false;
  launch_panels<1, 3>(device, prefilter);
  return true;
}

}  // namespace shardwork::knn
