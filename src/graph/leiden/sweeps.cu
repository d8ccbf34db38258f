#include "graph/leiden/sweeps.hpp"

#include "team/exchange/all_reduce.hpp"

namespace shardwork::graph {
namespace {

// With fewer, neighbours move at cross purposes often enough to lose a percent on weak communities.
constexpr u32 sub_rounds = 8;
constexpr int most_moving_sweeps = 20;
constexpr int usual_refining_sweeps = 2;
constexpr int most_refining_sweeps = 32;

enum class Phase : u8 { moving, refining };

/// What both phases know in a sub-round. A group is a community or a part.
struct SubRound {
  const u64* strengths;
  const u32* groups;
  const u64* totals;
  const u8* is_awake;
  u32* wanted;
  u8* woken;
  double penalty;
  u64 salt;
  u32 sub_round;

  SW_HD bool is_due(u32 vertex) const {
    return (mix_bits(salt + vertex) % sub_rounds == sub_round ? is_awake[vertex] : 0) != 0;
  }
  /// In proportion to the modularity that the vertex adds to the group. Staying wins a tie.
  SW_HD Candidate rate(u32 vertex, u32 group, u64 weight) const {
    const bool stays = group == groups[vertex];
    const auto others = static_cast<double>(totals[group] - (stays ? strengths[vertex] : 0));
    const u64 priority = stays ? UINT32_MAX : mix_bits(salt - group) >> 33;
    return {static_cast<double>(weight) - (penalty * static_cast<double>(strengths[vertex]) * others),
            priority << 32 | group};
  }
  SW_HD u32 move_to(u32 vertex, Candidate best) const {
    best.offer(rate(vertex, groups[vertex], 0));
    return best.group() == groups[vertex] ? no_group : best.group();
  }
};

struct Moving : SubRound {
  u32 vertices;

  SW_HD u32 group_of(u32 /*vertex*/, u32 neighbor) const { return groups[neighbor]; }
  // Each vertex has a community of its own to leave for.
  SW_HD u32 decide(u32 vertex, Candidate best) const {
    if (best.gain < 0 && totals[vertices + vertex] == 0) best = {0, vertices + vertex};
    return move_to(vertex, best);
  }
};

// Only a vertex that is alone is awake. It may not join one that can leave in this sub-round, so parts stay
// connected.
struct Refining : SubRound {
  const u32* communities;
  u32* was_blocked;

  SW_HD u32 group_of(u32 vertex, u32 neighbor) const {
    if (communities[neighbor] != communities[vertex] || neighbor == vertex) return no_group;
    if (!is_due(neighbor)) return groups[neighbor];
    atomic_max(was_blocked, 1);
    return no_group;
  }
  SW_HD u32 decide(u32 vertex, Candidate best) const { return move_to(vertex, best); }
};

struct ApplyMove {
  const u64* strengths;
  const u32* wanted;
  u32* groups;
  u64* totals;
  u8* is_alone;  // null unless refining
  u32* has_moved;

  SW_HD void operator()(i64 vertex) const {
    const u32 target = wanted[vertex];
    if (target == groups[vertex]) return;
    atomic_add(totals + groups[vertex], -strengths[vertex]);
    atomic_add(totals + target, strengths[vertex]);
    groups[vertex] = target;
    atomic_max(has_moved, 1);
    if (is_alone == nullptr) return;
    is_alone[vertex] = 0;
    atomic_store(is_alone + target, 0);
  }
};

struct SweepOutcome {
  u32 has_moved;
  u32 was_blocked;
};

class Sweeper {
 public:
  Sweeper(Communicator& team, const Level& level, const Chooser& chooser, SweepSettings settings, Phase phase,
          const Buffer<u32>& groups, i64 group_count)
      : team_(team),
        level_(level),
        chooser_(chooser),
        settings_(settings),
        phase_(phase),
        groups_(groups.data()),
        totals_(group_strengths(level, groups.data(), group_count)),
        wanted_(copied(groups)),
        is_awake_(filled<u8>(team.device(), level.vertices(), 1)),
        woken_(team.device(), phase == Phase::moving ? level.vertices() : 0),
        outcome_(team.device(), 1) {}

  u32* was_blocked() const { return &outcome_.data()->was_blocked; }

  /// `make_rule` extends a SubRound to the phase's rule.
  template <class MakeRule>
  SweepOutcome sweep(int number, const MakeRule& make_rule) {
    outcome_.zero();
    woken_.zero();
    SubRound round{level_.strengths.data(),
                   groups_,
                   totals_.data(),
                   is_awake_.data(),
                   wanted_.data(),
                   woken_.data(),
                   settings_.penalty,
                   random_word(settings_.seed, static_cast<u64>(phase_), number),
                   0};
    for (; round.sub_round < sub_rounds; ++round.sub_round) {
      chooser_.run(make_rule(round));
      apply_moves();
    }
    if (phase_ == Phase::moving) {
      all_reduce(team_, woken_.data(), woken_.size(), BitwiseOr{});
      std::swap(is_awake_, woken_);
    }
    team_.report_again();
    const SweepOutcome outcome = outcome_.read(0);
    return {outcome.has_moved, team_.max(outcome.was_blocked)};
  }

 private:
  void apply_moves() {
    Device& device = team_.device();
    if (team_.size() > 1) {
      const Adjacency& graph = level_.rows.graph;
      const Buffer<u32> own(device, graph.csr.rows);
      device.copy_in(own.data(), wanted_.data() + graph.first_row, device.location(), own.bytes());
      all_gather_into(team_, own.data(), level_.rows.shard_rows, wanted_.data());
    }
    for_each(device, level_.vertices(),
             ApplyMove{level_.strengths.data(), wanted_.data(), groups_, totals_.data(),
                       phase_ == Phase::refining ? is_awake_.data() : nullptr, &outcome_.data()->has_moved});
  }

  Communicator& team_;
  const Level& level_;
  const Chooser& chooser_;
  SweepSettings settings_;
  Phase phase_;
  u32* groups_;
  Buffer<u64> totals_;
  Buffer<u32> wanted_;
  Buffer<u8> is_awake_;
  Buffer<u8> woken_;
  Buffer<SweepOutcome> outcome_;
};

}  // namespace

void move_vertices(Communicator& team, const Level& level, const Chooser& chooser, SweepSettings settings,
                   Buffer<u32>& communities) {
  Sweeper sweeper(team, level, chooser, settings, Phase::moving, communities, 2 * level.vertices());
  const auto rule = [&](const SubRound& round) { return Moving{round, static_cast<u32>(level.vertices())}; };
  for (int sweep = 0; sweep < most_moving_sweeps; ++sweep) {
    if (sweeper.sweep(sweep, rule).has_moved == 0) return;
  }
}

Buffer<u32> refine(Communicator& team, const Level& level, const Chooser& chooser, SweepSettings settings,
                   const Buffer<u32>& communities) {
  Buffer<u32> parts = sequence<u32>(team.device(), level.vertices());
  Sweeper sweeper(team, level, chooser, settings, Phase::refining, parts, level.vertices());
  const auto rule = [&](const SubRound& round) {
    return Refining{round, communities.data(), sweeper.was_blocked()};
  };
  // A level that merges nothing is the last, so chance must not be the reason.
  bool has_merged = false;
  for (int sweep = 0; sweep < (has_merged ? usual_refining_sweeps : most_refining_sweeps); ++sweep) {
    const SweepOutcome outcome = sweeper.sweep(sweep, rule);
    if (outcome.was_blocked == 0) break;
    has_merged |= outcome.has_moved != 0;
  }
  return parts;
}

}  // namespace shardwork::graph
