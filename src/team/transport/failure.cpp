#include "team/transport/failure.hpp"

#include <algorithm>

#include "device/portable.hpp"
#include "shardwork/errors.hpp"

namespace shardwork {
namespace {

// The first character tells the type.
std::string encode(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const InputError& caught) {
    return std::string("i") + caught.what();
  } catch (const FileError& caught) {
    return std::string("f") + caught.what();
  } catch (const BudgetError& caught) {
    return std::string("b") + caught.what();
  } catch (const std::exception& caught) {
    return std::string("e") + caught.what();
  } catch (...) {
    return "ea rank threw an unknown exception";
  }
}

std::exception_ptr decode(const std::string& text) {
  const std::string what = text.substr(1);
  switch (text.front()) {
    case 'i':
      return std::make_exception_ptr(InputError(what));
    case 'f':
      return std::make_exception_ptr(FileError(what));
    case 'b':
      return std::make_exception_ptr(BudgetError(what));
    default:
      return std::make_exception_ptr(Error(what));
  }
}

}  // namespace

std::vector<std::string> gather_text(Ranks& ranks, const std::string& mine) {
  const i64 length = std::ssize(mine);
  std::vector<i64> lengths(ranks.in_job().size);
  ranks.all_gather(&length, sizeof length, lengths.data());
  const i64 longest = std::ranges::max(lengths);
  std::vector<std::string> texts(lengths.size());
  if (longest == 0) return texts;

  std::string padded = mine;
  padded.resize(longest);
  std::string all(lengths.size() * longest, '\0');
  ranks.all_gather(padded.data(), longest, all.data());
  for (std::size_t rank = 0; rank < texts.size(); ++rank)
    texts[rank] = all.substr(rank * longest, lengths[rank]);
  return texts;
}

std::exception_ptr agree_on_failure(Ranks& ranks, const std::exception_ptr& mine) {
  if (mine) ranks.raise_alarm();
  const std::vector<std::string> texts = gather_text(ranks, mine ? encode(mine) : "");
  for (std::size_t rank = 0; rank < texts.size(); ++rank) {
    if (!texts[rank].empty()) ranks.clear_alarm(static_cast<int>(rank));
  }
  const auto first = std::ranges::find_if(texts, [](const std::string& text) { return !text.empty(); });
  if (first == texts.end()) return nullptr;
  return first - texts.begin() == ranks.in_job().rank ? mine : decode(*first);
}

}  // namespace shardwork
