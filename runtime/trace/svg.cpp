#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/base/text.hpp"
#include "runtime/trace/export.hpp"
#include "runtime/trace/rows.hpp"

namespace fttt::trace {
namespace {

// All lengths are in pixels.
constexpr double picture_width = 1000;
constexpr double margin = 12;
constexpr double plot_left = 180;
constexpr double plot_width = picture_width - plot_left - 2 * margin;
constexpr double line_height = 18;
constexpr double letter_width = 6.2;  // A generous average, since the viewer chooses the font.
constexpr double tall_row = 13;
constexpr double thin_row = 4;
constexpr double core_gap = 5;
constexpr double narrow_range = 6;  // Below this a range has no tooltip, and is merged into one path.
constexpr double arrow_spacing = 140;

// Past this many rows, only the cores that begin within the first few keep tall, labelled rows.
constexpr size_t max_tall_rows = 64;
constexpr size_t leading_tall_rows = 10;
constexpr size_t max_legend_names = 32;
constexpr uint32_t max_drawn_depth = 3;

constexpr std::array work_colours{"#1f6fb5", "#d9620f", "#1f8a55", "#a84a9b", "#b8860b",
                                  "#c5363b", "#12909c", "#6a58c2", "#7a5236", "#5f7d1c"};
constexpr std::array wait_colours{"#cfd4da", "#f3dcb2", "#c4dcf2", "#e6cfe6",
                                  "#cbe6cc", "#f5cbc7", "#e6e6b0"};

std::string xml_text(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text)) {
    const bool is_markup = letter == '&' || letter == '<' || letter == '>' || letter == '"';
    escaped += is_markup ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
  }
  return escaped;
}

// 1, 2 or 5 times a power of ten, giving at most ten ticks.
double tick_step(double span) {
  const double power = std::pow(10, std::floor(std::log10(span / 10)));
  for (const double factor : {1, 2, 5}) {
    if (span / (factor * power) <= 10) return factor * power;
  }
  return 10 * power;
}

class SvgWriter {
 public:
  explicit SvgWriter(const Timeline& timeline)
      : timeline_{timeline},
        rows_{arrange_rows(timeline)},
        span_cycles_{static_cast<double>(std::max<int64_t>(timeline.longest_span_cycles(), 1))} {
    size_t works = 0;
    size_t waits = 0;
    for (const std::string& name : timeline.event_names) {
      const bool is_wait = name.find("wait") != std::string::npos;
      styles_.push_back({xml_text(name),
                         is_wait ? wait_colours[waits++ % wait_colours.size()]
                                 : work_colours[works++ % work_colours.size()],
                         is_wait ? "#333" : "#fff"});
    }
  }

  std::string write() && {
    draw_heading();
    draw_legend();
    place_rows();
    draw_axis();
    for (size_t row = 0; row < rows_.size(); ++row) draw_row(row);
    draw_flows();
    return fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
        R"(font-family="Helvetica, Arial, sans-serif" font-size="11" fill="#222">
<defs><marker id="head" viewBox="0 0 6 6" refX="6" refY="3" markerWidth="6" markerHeight="6" orient="auto">)"
        R"(<path d="M0 0L6 3L0 6z"/></marker></defs>
<rect width="{0}" height="{1}" fill="#fff"/>
{2}</svg>
)",
        picture_width, bottom_ + line_height + margin, body_);
  }

 private:
  struct Style {
    std::string label;
    const char* fill;
    const char* ink;
  };
  struct Band {
    double top, height;
  };

  double x_of(int64_t cycles) const {
    return plot_left + static_cast<double>(cycles) / span_cycles_ * plot_width;
  }
  bool starts_core(size_t row) const {
    return row == 0 || rows_[row - 1].track.core != rows_[row].track.core;
  }

  void text(double x, double y, std::string_view attributes, std::string_view escaped) {
    body_ += fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\"{}>{}</text>\n", x, y, attributes, escaped);
  }

  void draw_heading() {
    const std::string& title = timeline_.names.title;
    text(margin, bottom_ += line_height, R"( font-size="14" font-weight="bold")",
         xml_text(title.empty() ? "Device trace" : title));
    text(margin, bottom_ += line_height, R"( fill="#555")",
         fmt::format("{} events at {} MHz. Each core's time starts at its own first record.{}",
                     timeline_.events.size(), timeline_.names.clock_mhz,
                     timeline_.flows.empty() ? "" : " Arrows show a sample of the flows."));
    if (timeline_.dropped_records != 0) {
      text(margin, bottom_ += line_height, R"( fill="#b00")", describe_dropped(timeline_));
    }
  }

  void draw_legend() {
    constexpr double swatch = 10;
    double x = picture_width;
    for (size_t name = 0; name < std::min(styles_.size(), max_legend_names); ++name) {
      const double width =
          3 * swatch + letter_width * static_cast<double>(timeline_.event_names[name].size());
      if (x + width > picture_width) {
        x = margin;
        bottom_ += line_height;
      }
      body_ += fmt::format(R"(<rect x="{0:.1f}" y="{1}" width="{2}" height="{2}" fill="{3}"/>)", x,
                           bottom_ - swatch + 1, swatch, styles_[name].fill);
      text(x + 1.5 * swatch, bottom_, "", styles_[name].label);
      x += width;
    }
  }

  void place_rows() {
    plot_top_ = bottom_ += 1.5 * line_height;
    double height = tall_row;
    double core_top = bottom_ - tall_row;
    for (size_t row = 0; row < rows_.size(); ++row) {
      if (starts_core(row)) {
        if (rows_.size() > max_tall_rows && row >= leading_tall_rows) height = thin_row;
        core_top = bottom_ = std::max(bottom_, core_top + tall_row) + core_gap;  // Room for the core's label.
      }
      bands_.push_back({bottom_, height});
      bottom_ += height;
    }
    bottom_ = std::ceil(std::max(bottom_, core_top + tall_row) + core_gap);
  }

  void draw_axis() {
    const double span_us = cycles_to_us(span_cycles_, timeline_.names.clock_mhz);
    const double step_us = tick_step(span_us);
    for (int tick = 0; tick * step_us <= span_us; ++tick) {
      const double x = plot_left + tick * step_us / span_us * plot_width;
      body_ += fmt::format(R"(<path d="M{:.1f} {}V{}" stroke="#e2e2e2"/>)", x, plot_top_, bottom_);
      for (const double y : {plot_top_ - 3, bottom_ + 12}) {
        text(x, y, R"( text-anchor="middle" fill="#555")", fmt::format("{:g} \u00b5s", tick * step_us));
      }
    }
  }

  void draw_labels(size_t index) {
    const Row& row = rows_[index];
    const Band band = bands_[index];
    if (starts_core(index)) {
      body_ += fmt::format(R"(<path d="M{} {}H{}" stroke="#bbb" stroke-width=".5"/>)", margin,
                           band.top - core_gap / 2, plot_left + plot_width);
      text(margin, band.top + 10, R"( font-weight="bold")", timeline_.core_label(row.track.core));
    }
    if (band.height == tall_row && row.overflow == 0) {
      text(plot_left - 6, band.top + 10, R"( text-anchor="end" font-size="10" fill="#555")",
           xml_text(timeline_.hart_label(row.track.hart, row.track.lane)));
    }
  }

  // An inner range leaves a strip of the outer one showing above it.
  Band band_at_depth(size_t row, uint32_t depth) const {
    const Band band = bands_[row];
    const double inset = band.height == tall_row ? 2 * std::min(depth, max_drawn_depth) : 0;
    return {band.top + inset, band.height - inset - 1};
  }

  void draw_range(const Event& event, Band band, bool holds_others) {
    const Style& style = styles_[event.name];
    const double x = x_of(event.start_cycles);
    const double width = x_of(event.drawn_end_cycles()) - x;
    body_ += fmt::format(R"(<rect x="{:.1f}" y="{}" width="{:.1f}" height="{}" fill="{}">)"
                         "<title>{}: {} cycles, payload {}</title></rect>\n",
                         x, band.top, width, band.height, style.fill, style.label, event.duration_cycles,
                         event.payload);
    const double label_width = letter_width * static_cast<double>(timeline_.name_of(event).size());
    if (!holds_others && band.height >= 9 && width > label_width + 4) {
      text(x + 3, band.top + band.height / 2 + 3, fmt::format(R"( font-size="9" fill="{}")", style.ink),
           style.label);
    }
  }

  void draw_row(size_t index) {
    draw_labels(index);
    // Narrow ranges keep their true widths, so that dense stretches blend in the right proportions.
    std::map<std::pair<uint32_t, uint32_t>, std::string> paths;  // By depth and name.
    const std::vector<Row::Item>& items = rows_[index].items;
    for (size_t i = 0; i < items.size(); ++i) {
      const Event& event = timeline_.events[items[i].event];
      const Band band = band_at_depth(index, event.is_instant ? 0 : items[i].depth);
      const double x = x_of(event.start_cycles);
      const double width = x_of(event.drawn_end_cycles()) - x;
      if (event.is_instant) {
        const double half = band.height / 2;
        paths[{UINT32_MAX, event.name}] +=
            fmt::format("M{0:.1f} {1}l3 {2}l-3 {2}l-3 -{2}z", x, band.top, half);
      } else if (width < narrow_range) {
        paths[{items[i].depth, event.name}] +=
            fmt::format("M{0:.2f} {1}h{2:.2f}v{3}h-{2:.2f}z", x, band.top, width, band.height);
      } else {
        draw_range(event, band, i + 1 < items.size() && items[i + 1].depth > items[i].depth);
      }
    }
    for (const auto& [key, path] : paths) {
      const Style& style = styles_[key.second];
      body_ +=
          fmt::format("<path d=\"{}\" fill=\"{}\"><title>{}</title></path>\n", path, style.fill, style.label);
    }
  }

  // Every arrow of a long launch would hide the ranges, so those of one kind keep their distance.
  void draw_flows() {
    const std::vector<size_t> row_of = row_of_events(timeline_, rows_);
    std::map<std::array<uint32_t, 3>, double> next_free_x;
    for (const Flow& flow : timeline_.flows) {
      const Event& from = timeline_.events[flow.from];
      const Event& to = timeline_.events[flow.to];
      const Band tail = bands_[row_of[flow.from]];
      const Band head = bands_[row_of[flow.to]];
      double& free_x = next_free_x[{from.track.core, from.name, to.name}];
      if (tail.height != tall_row || x_of(from.end_cycles()) < free_x) continue;
      free_x = x_of(from.end_cycles()) + arrow_spacing;
      body_ += fmt::format(
          R"svg(<path d="M{:.1f} {}L{:.1f} {}" stroke="#222" stroke-width=".7" marker-end="url(#head)"/>)svg"
          "\n",
          x_of(from.end_cycles()), tail.top + tail.height / 2, x_of(to.start_cycles),
          head.top + head.height / 2);
    }
  }

  const Timeline& timeline_;
  std::vector<Row> rows_;
  double span_cycles_;
  std::vector<Style> styles_;
  std::vector<Band> bands_;
  double plot_top_ = 0;
  double bottom_ = 4;  // Of what has been laid out so far.
  std::string body_;
};

}  // namespace

std::string to_svg(const Timeline& timeline) { return SvgWriter{timeline}.write(); }

}  // namespace fttt::trace
