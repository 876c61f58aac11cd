#ifndef RAILCHECK_CONTROLLER_SERVER_PAGES_PAGE_WRITER_H_
#define RAILCHECK_CONTROLLER_SERVER_PAGES_PAGE_WRITER_H_

#include <string>
#include <utility>
#include <vector>

namespace railcheck {

// Markup. Text becomes it only by being escaped.
class Html {
 public:
  Html() = default;
  // NOLINTBEGIN(google-explicit-constructor): cells are written as lists of texts and markup.
  Html(const std::string& text);
  Html(const char* text) : Html(std::string(text)) {}
  // NOLINTEND(google-explicit-constructor)

  using Attributes = std::vector<std::pair<const char*, std::string>>;
  static Html Element(const char* tag, const Html& content, const Attributes& attributes = {});

  Html& operator+=(const Html& more) {
    markup_ += more.markup_;
    return *this;
  }
  friend Html operator+(Html a, const Html& b) { return std::move(a += b); }

  const std::string& markup() const { return markup_; }
  bool empty() const { return markup_.empty(); }

 private:
  std::string markup_;
};

// Builds one of the controller's pages. Its links are relative, so that a proxy may add a prefix.
class PageWriter {
 public:
  // A row's key, with its table's title, lets the page be updated around the keyboard's focus.
  struct Row {
    std::string key;
    std::vector<Html> cells;
  };

  // `path` is the page's own.
  explicit PageWriter(const std::string& path);

  Html Link(const std::string& path, const Html& content) const;
  Html PartLink(const std::string& part) const;
  Html RunLink(const std::string& run, const std::string& fragment = "") const;

  void Add(const Html& block) { body_ += block; }
  void AddParagraph(const Html& content) { Add(Html::Element("p", content)); }
  // `after` follows the table, which is left out if it has no row.
  void AddSection(const std::string& title, const std::vector<std::string>& heading,
                  const std::vector<Row>& rows, const Html& after = {});

  std::string Finish(const std::string& title, const std::string& fabric) const;

 private:
  std::string root_;
  Html body_;
};

// `status` is a verdict, a severity, or a host's health.
Html Badge(const std::string& status, const std::string& text = "");
// "2027-01-02 19:20 UTC".
std::string Minute(const std::string& timestamp);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SERVER_PAGES_PAGE_WRITER_H_
