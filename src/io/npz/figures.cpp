#include "io/npz/figures.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "shardwork/errors.hpp"

namespace shardwork {
namespace {

constexpr std::size_t most_shown = 80;

bool is_quoted(std::string_view word) { return word.starts_with('"') || word.starts_with('\''); }
std::string unquoted(std::string_view word) { return std::string(word.substr(1, word.size() - 2)); }

template <class Number>
std::optional<Number> number_from(std::string_view word) {
  Number value{};
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  if (error != std::errc() || end != word.data() + word.size()) return std::nullopt;
  return value;
}

class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool is_done() { return rest().empty(); }
  std::string_view rest() {
    rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_not_of(" \t\r\n")));
    return rest_;
  }

  /// Passes over the next letter if it is one of these.
  bool take(std::string_view letters) {
    if (is_done() || letters.find(rest_.front()) == std::string_view::npos) return false;
    rest_.remove_prefix(1);
    return true;
  }

  /// A quoted string, a number, or the likes of true. Empty if none comes next.
  std::string_view word() {
    std::size_t end = std::min(rest().size(), rest().find_first_of(" \t\r\n,:{}[]()"));
    if (is_quoted(rest_)) {
      for (end = 1; end < rest_.size() && rest_[end] != rest_.front();) end += rest_[end] == '\\' ? 2 : 1;
      if (++end > rest_.size()) return {};
    }
    const std::string_view taken = rest_.substr(0, end);
    rest_.remove_prefix(end);
    return taken;
  }

  /// The words of the list or tuple that comes next.
  std::optional<std::vector<std::string_view>> list() {
    if (!take("[(")) return std::nullopt;
    std::vector<std::string_view> words;
    for (bool may_go_on = true; !take("])"); may_go_on = take(",")) {
      if (!may_go_on || words.emplace_back(word()).empty()) return std::nullopt;
    }
    return words;
  }

  /// A word or a list, as it is written. Empty if it is neither.
  std::string_view value() {
    const std::string_view before = rest();
    if (!before.starts_with('[') && !before.starts_with('(')) return word();
    if (!list()) return {};
    return before.substr(0, before.size() - rest_.size());
  }

 private:
  std::string_view rest_;
};

}  // namespace

std::string printable(std::string_view text) {
  std::string shown(text.substr(0, most_shown));
  std::ranges::replace_if(shown, [](unsigned char letter) { return letter < ' ' || letter > '~'; }, '?');
  return shown;
}

Figures Figures::parse(std::string_view text) {
  const auto require = [](bool holds) {
    if (!holds) throw InputError("its figures are no JSON object");
  };
  Scanner scanner(text);
  Figures figures;
  require(scanner.take("{"));
  for (bool may_go_on = true; !scanner.take("}"); may_go_on = scanner.take(",")) {
    const std::string_view name = scanner.word();
    require(may_go_on && is_quoted(name) && scanner.take(":"));
    const std::string_view value = scanner.value();
    if (value.empty()) throw InputError("its figure '" + printable(unquoted(name)) + "' is no plain value");
    figures.add(unquoted(name), std::string(value));
  }
  require(scanner.is_done());
  return figures;
}

std::string Figures::json() const {
  std::string text;
  for (const auto& [name, spelling] : spellings_)
    text.append(text.empty() ? "\"" : ", \"").append(name).append("\": ").append(spelling);
  return '{' + text + '}';
}

Figures& Figures::add(std::string name, std::string spelling) {
  spellings_.emplace_back(std::move(name), std::move(spelling));
  return *this;
}

Figures& Figures::add_integer(std::string name, i64 value) {
  return add(std::move(name), std::to_string(value));
}
Figures& Figures::add_flag(std::string name, bool value) {
  return add(std::move(name), value ? "true" : "false");
}
Figures& Figures::add_null(std::string name) { return add(std::move(name), "null"); }

Figures& Figures::add_number(std::string name, double value) {
  std::array<char, 32> digits{};
  std::string spelling(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
  if (number_from<i64>(spelling)) spelling += ".0";
  return add(std::move(name), std::move(spelling));
}

Figures& Figures::add_text(std::string name, std::string_view text) {
  return add(std::move(name), '"' + std::string(text) + '"');
}

Figures& Figures::add_integers(std::string name, std::span<const i64> values) {
  std::string text;
  for (const i64 value : values) text.append(text.empty() ? "" : ", ").append(std::to_string(value));
  return add(std::move(name), '[' + text + ']');
}

std::string_view Figures::spelling_of(std::string_view name) const {
  std::string_view last;
  for (const auto& [given, spelling] : spellings_) {
    if (given == name) last = spelling;
  }
  return last;
}

bool Figures::has(std::string_view name) const { return !spelling_of(name).empty(); }
std::string Figures::shown(std::string_view name) const {
  return has(name) ? printable(spelling_of(name)) : "missing";
}

std::optional<i64> Figures::integer(std::string_view name) const {
  return number_from<i64>(spelling_of(name));
}
std::optional<double> Figures::number(std::string_view name) const {
  return number_from<double>(spelling_of(name));
}

std::optional<bool> Figures::flag(std::string_view name) const {
  const std::string_view word = spelling_of(name);
  if (word == "true" || word == "True") return true;
  if (word == "false" || word == "False") return false;
  return std::nullopt;
}

std::optional<std::string> Figures::text(std::string_view name) const {
  const std::string_view word = spelling_of(name);
  if (!is_quoted(word)) return std::nullopt;
  return unquoted(word);
}

std::optional<std::vector<i64>> Figures::integers(std::string_view name) const {
  const auto words = Scanner(spelling_of(name)).list();
  if (!words) return std::nullopt;
  std::vector<i64> values;
  for (const std::string_view word : *words) {
    const std::optional<i64> value = number_from<i64>(word);
    if (!value) return std::nullopt;
    values.push_back(*value);
  }
  return values;
}

}  // namespace shardwork
