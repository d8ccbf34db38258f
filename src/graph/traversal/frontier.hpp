// Spreads along the edges of active vertices, a step at a time. A row waits in the queue in pieces, so a step
// is one balanced launch whose size only the GPU knows, and the host queues many steps for one wait.
//
// Every shard has a copy of the rule's state for all vertices. A vertex of another shard that becomes active
// in this copy is told to its owner after the step. A rule has:
//   follow(step, row, edge, next)         which may call next.add for the edge's target, once a step for each
//   message(vertex)                       what the owner must hear
//   receive(step, vertex, message, next)  on the owner
#pragma once

#include <array>

#include "device/algorithms/atomics.hpp"
#include "graph/adjacency.hpp"
#include "team/exchange/route.hpp"

namespace shardwork::graph {

inline constexpr i64 piece_edges = 64;

struct RowPiece {
  u32 row;
  u32 number;
};

struct ActiveQueue {
  Adjacency graph;
  RowPiece* pieces;
  u64* piece_count;
  u64* outbox;
  u64* outbox_count;
  u64 most_pieces = UINT64_MAX;  ///< a fuller queue is never followed, so it takes no more
  /// Where a CPU thread collects rows for add_rows, so that it seldom takes the count from the others.
  u32** next_collected = nullptr;

  SW_HD void add(i64 vertex) const {
    const auto row = static_cast<u32>(vertex - graph.first_row);
    if (!graph.owns(vertex)) {
      outbox[atomic_add(outbox_count, 1)] = vertex;
    } else if (next_collected != nullptr) {
      *(*next_collected)++ = row;
    } else {
      add_rows(&row, 1);
    }
  }

  SW_HD u32 pieces_of_row(u32 row) const {
    return static_cast<u32>(divide_up(graph.csr.edges_of(row).size(), piece_edges));
  }
  SW_HD void add_rows(const u32* rows, i64 count) const {
    if (most_pieces != UINT64_MAX && atomic_load(piece_count) > most_pieces) return;
    u64 total = 0;
    for (i64 index = 0; index < count; ++index) total += pieces_of_row(rows[index]);
    if (total == 0) return;
    const u64 before = atomic_add(piece_count, total);
    if (before + total > most_pieces) return;
    RowPiece* next = pieces + before;
    for (i64 index = 0; index < count; ++index) {
      for (u32 number = 0, end = pieces_of_row(rows[index]); number < end; ++number)
        *next++ = {rows[index], number};
    }
  }
};

template <class Rule>
struct FollowPieces {
  static constexpr int lanes_per_piece = 8;
  static constexpr int gpu_threads = 1 << 17;

  Rule rule;
  u32 step;
  const RowPiece* pieces;
  const u64* count;
  ActiveQueue next;

  SW_HD i64 pieces_to_follow() const { return *count > next.most_pieces ? 0 : static_cast<i64>(*count); }
  SW_HD void follow(RowPiece piece, int lane, int lanes) const {
    const Range edges = next.graph.csr.edges_of(piece.row);
    const i64 first = edges.begin + (piece.number * piece_edges);
    const i64 end = lesser(edges.end, first + piece_edges);
    for (i64 edge = first + lane; edge < end; edge += lanes) rule.follow(step, piece.row, edge, next);
  }
  SW_HD void operator()(i64 thread) const {
    const i64 end = pieces_to_follow();
    for (i64 piece = thread / lanes_per_piece; piece < end; piece += gpu_threads / lanes_per_piece)
      follow(pieces[piece], static_cast<int>(thread % lanes_per_piece), lanes_per_piece);
  }
};

template <class Rule>
void follow_on_cpu(FollowPieces<Rule> step, Range pieces) {
  constexpr i64 lead = 8;
  std::array<u32, 16 * piece_edges> collected;
  u32* next = collected.data();
  step.next.next_collected = &next;
  const Adjacency& graph = step.next.graph;
  for (i64 index = pieces.begin; index < pieces.end; ++index) {
    prefetch(graph.csr.offsets + step.pieces[lesser(index + (2 * lead), pieces.end - 1)].row);
    const RowPiece ahead = step.pieces[lesser(index + lead, pieces.end - 1)];
    graph.prefetch_neighbor(graph.csr.edges_of(ahead.row).begin + (ahead.number * piece_edges));
    step.follow(step.pieces[index], 0, 1);
    const i64 count = next - collected.data();
    if (count + piece_edges <= std::ssize(collected) && index + 1 < pieces.end) continue;
    step.next.add_rows(collected.data(), count);
    next = collected.data();
  }
}

template <class Rule>
struct WriteMessage {
  Rule rule;
  const u64* vertices;
  WordPair* messages;

  SW_HD void operator()(i64 index) const {
    messages[index] = {vertices[index], rule.message(static_cast<i64>(vertices[index]))};
  }
};

template <class Rule>
struct ReceiveMessage {
  Rule rule;
  u32 step;
  const WordPair* messages;
  ActiveQueue next;

  SW_HD void operator()(i64 index) const {
    rule.receive(step, static_cast<i64>(messages[index].first), messages[index].second, next);
  }
};

/// The base of a rule that adds no vertex.
struct SendsNothing {
  SW_HD static u64 message(i64 /*vertex*/) { return 0; }
  SW_HD static void receive(u32 /*step*/, i64 /*vertex*/, u64 /*message*/, const ActiveQueue& /*next*/) {}
};

class Frontier {
 public:
  struct Outcome {
    u32 steps = 0;
    bool is_empty = false;
  };

  /// Shard s owns the rows [shard_rows[s], shard_rows[s + 1]).
  Frontier(Communicator& team, const Adjacency& graph, const std::vector<i64>& shard_rows);
  /// Collective. What a frontier holds at most, for a shard with so many rows and edges.
  static i64 most_bytes(Communicator& team, i64 rows, i64 edges, i64 vertices);

  /// For adding vertices of this shard before the next step.
  ActiveQueue queue() const { return queue_of(0); }
  void clear() { counts_.zero(); }

  /// Collective. Takes steps, which count from 0, until nothing is active or more than `most_pieces` wait. In
  /// that case the frontier must be cleared.
  template <class Rule>
  Outcome spread(const Rule& rule, std::string_view stage, u64 most_pieces = UINT64_MAX) {
    Outcome outcome;
    for (int batch = 2;; batch = lesser(2 * batch, longest_batch)) {
      team_.report(stage, 0);
      if (team_.size() == 1) {
        for (int turn = 0; turn < batch; ++turn) take_step(rule, outcome.steps, turn, most_pieces);
        if (!count_steps(batch, most_pieces, outcome)) return outcome;
      } else {
        const auto waiting = static_cast<u64>(team_.sum(static_cast<i64>(counts_.read(0))));
        if (waiting == 0 || waiting > most_pieces) return {outcome.steps, waiting == 0};
        take_step(rule, outcome.steps, 0, most_pieces);
        tell_owners(rule, outcome.steps++);
        move_on(1, counts_.read(1));
      }
    }
  }

 private:
  static constexpr int longest_batch = 128;
  static constexpr int outbox_at = longest_batch + 1;

  ActiveQueue queue_of(int turn, u64 most_pieces = UINT64_MAX) const;
  /// Returns whether a further batch is needed.
  bool count_steps(int batch, u64 most_pieces, Outcome& outcome);
  void move_on(int turns, u64 waiting);

  // A step that finds too many pieces leaves them, and so the later ones of its batch find none.
  template <class Rule>
  void take_step(const Rule& rule, u32 first_step, int turn, u64 most_pieces) {
    Device& device = team_.device();
    const ActiveQueue now = queue_of(turn);
    const FollowPieces<Rule> step{rule, first_step + turn, now.pieces, now.piece_count,
                                  queue_of(turn + 1, most_pieces)};
    if (device.is_cuda()) return for_each(device, step.gpu_threads, step);
    parallel_ranges(device.threads(), step.pieces_to_follow(), 2048,
                    [&step](Range pieces) { follow_on_cpu(step, pieces); });
  }

  template <class Rule>
  void tell_owners(const Rule& rule, u32 step) {
    Device& device = team_.device();
    Buffer<WordPair> messages(device, static_cast<i64>(counts_.read(outbox_at)));
    for_each(device, messages.size(), WriteMessage<Rule>{rule, outbox_.data(), messages.data()});
    messages = Route(team_, outbox_.data(), messages.size(), splitters_).send(messages.data());
    for_each(device, messages.size(), ReceiveMessage<Rule>{rule, step, messages.data(), queue_of(1)});
  }

  Communicator& team_;
  Adjacency graph_;
  Splitters splitters_;
  std::array<Buffer<RowPiece>, 2> queues_;
  Buffer<u64> outbox_;
  Buffer<u64> counts_;  // of the pieces that wait for each turn of a batch, and then of the outbox
};

}  // namespace shardwork::graph
