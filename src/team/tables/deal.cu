#include "team/tables/deal.hpp"

#include "team/exchange/route.hpp"

namespace shardwork {
namespace {

// One peer at a time, since all of them might have a whole batch for one shard.
void deal_in_turns(Communicator& team, const Route& route, const RecordsOf<u32>& records, RunsOf<u32>& runs) {
  for (int step = 0; step < team.size(); ++step) {
    const int to = (team.rank() + step) % team.size();
    const int from = (team.rank() + team.size() - step) % team.size();
    RecordsOf<u32> arrived{route.send_to_one(team, to, from, records.keys.data(), 1), {}};
    if (runs.payload_words() > 0)
      arrived.payload = route.send_to_one(team, to, from, records.payload.data(), runs.payload_words());
    runs.add(std::move(arrived), false, from);
  }
}

}  // namespace

void deal_records(Communicator& team, RecordsOf<u32> records, Buffer<u32> owners, i64 most, bool is_all,
                  RunsOf<u32>& runs) {
  if (team.size() > 1) {
    const Route route(team, owners.data(), owners.size(), bounded_splitters(team.size(), team.size()));
    owners = {};
    if (!is_all || team.max(route.received_rows()) > most) return deal_in_turns(team, route, records, runs);
    records.keys = route.send(records.keys.data());
    if (runs.payload_words() > 0) records.payload = route.send(records.payload.data(), runs.payload_words());
  }
  runs.add(std::move(records), is_all);
}

}  // namespace shardwork
