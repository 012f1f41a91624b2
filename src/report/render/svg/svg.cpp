#include "report/render/svg/svg.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "report/document/quoting.hpp"
#include "report/render/svg/frame.hpp"
#include "report/render/svg/labels.hpp"

namespace gemmscope::svg {
namespace {

using chart::Mark;
using chart::Plot;
using chart::Point;
using chart::Series;

/// A crowded series shrinks the markers of all, or a larger one would seem to mean more.
double marker_scale(const Plot& plot) {
  constexpr std::size_t kMostFullMarkers = 40;
  const auto is_crowded = [](const Series& series) {
    return (series.mark == Mark::line || series.mark == Mark::points) &&
           series.points.size() > kMostFullMarkers;
  };
  return std::ranges::any_of(plot.series, is_crowded) ? 0.45 : 1;
}

/// Draws the marks first, and then the labels in the room that they leave.
class Painter {
 public:
  Painter(const Plot& plot, const Frame& frame)
      : plot_(&plot),
        frame_(&frame),
        marker_scale_(marker_scale(plot)),
        labels_({frame.area().left + 1, frame.area().top - 3, kWidth - 1, frame.area().bottom}) {}

  std::string paint() && {
    std::string drawing;
    for (const chart::Rule& rule : plot_->rules) drawing += draw_rule(rule);
    for (const Mark layer : {Mark::band, Mark::guide, Mark::bars, Mark::line, Mark::points}) {
      for (const Series& series : plot_->series) {
        if (series.mark != layer) continue;
        drawing += group(layer == Mark::guide ? kFaint : colour_of(series.look),
                         draw_series(series), series_attribute(*plot_, series));
      }
    }
    for (const Label& label : wanted_) {
      drawing += group(label.colour, labels_.place(label.words, label.anchors, label.gap),
                       label.attributes);
    }
    return drawing;
  }

 private:
  struct Label {
    std::string words;
    std::vector<Position> anchors;
    double gap = 0;
    std::string_view colour = kInk;
    std::string attributes;
  };

  std::string draw_guide(std::span<const Position> corners, const std::string& name,
                         std::string_view attributes) {
    labels_.avoid(corners);
    if (!name.empty()) wanted_.push_back({name, points_along(corners, kLineHeight), 1.5, kFaint});
    return polyline(corners, attributes);
  }

  std::string draw_rule(const chart::Rule& rule) {
    const Box& box = frame_->area();
    const auto [x, y] = frame_->position(rule.at, rule.at);
    const std::array ends = rule.vertical
                                ? std::array{Position{x, box.bottom}, Position{x, box.top}}
                                : std::array{Position{box.left, y}, Position{box.right, y}};
    return group(kFaint, with_tooltip(draw_guide(ends, rule.label, R"(stroke-dasharray="4 3")"),
                                      rule.label));
  }

  std::string draw_point(const Series& series, const Point& point) {
    Position at = frame_->position(point.x, point.y);
    std::string shape;
    double gap = kMarkerRadius + 2;
    if (series.mark == Mark::bars) {
      at.y += frame_->bar_offset(series);
      const double from = frame_->position(point.from, point.y).x;
      const double half = (kBarPitch - 3) / 2;
      const Box box{std::min(from, at.x), at.y - half, std::max(from, at.x), at.y + half};
      // A bar that continues another is set off from it.
      shape = bar(box, series.look, point.hollow);
      if (point.from != 0)
        shape += group(kPaper, segment({from, box.top - 1}, {from, box.bottom + 1}));
      labels_.keep_clear(box);
      gap = 3;
    } else {
      shape = marker(at, series.look, point.hollow, marker_scale_);
      const double size = 2 * marker_scale_ * kMarkerRadius;
      labels_.keep_clear(box_around(at, size, size));
    }
    if (!point.label.empty()) {
      wanted_.push_back({point.label, {at}, gap, kInk, series_attribute(*plot_, series)});
    }
    const std::string& name = point.source.empty() ? series.name : point.source;
    return with_tooltip(shape, fmt::format("{}{}{}", printable(name), name.empty() ? "" : ". ",
                                           frame_->describe(point.x, point.y)));
  }

  std::string draw_series(const Series& series) {
    if (series.points.empty()) return {};
    std::vector<Position> corners;
    corners.reserve(series.points.size());
    for (const Point& point : series.points) corners.push_back(frame_->position(point.x, point.y));
    if (series.mark == Mark::guide) return draw_guide(corners, series.name, "");
    if (series.mark == Mark::band) {
      for (const Point& point : std::views::reverse(series.points)) {
        corners.push_back(frame_->position(point.x, point.from));
      }
      return area(corners);
    }
    std::string drawing;
    if (series.mark == Mark::line) {
      labels_.avoid(corners);
      drawing = line(corners, series.look);
    }
    for (const Point& point : series.points) drawing += draw_point(series, point);
    return drawing;
  }

  const Plot* plot_;
  const Frame* frame_;
  double marker_scale_;
  LabelPlacer labels_;
  std::vector<Label> wanted_;
};

}  // namespace
}  // namespace gemmscope::svg

namespace gemmscope {

std::string to_svg(const chart::Plot& plot, std::string_view description) {
  const svg::Frame frame(plot);
  const auto [around, height] = frame.draw();
  // Another font, such as the wider DejaVu Sans, is scaled until its digits are as wide as Arial's.
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" class="gemmscope" width="{0}" height="{1}" )"
      R"(viewBox="0 0 {0} {1}" role="img" aria-label="{2}" font-size="{3}" )"
      R"(font-family="Helvetica, Arial, Liberation Sans, sans-serif" )"
      R"(style="font-size-adjust: ch-width 0.556">)"
      "\n<desc>{4}</desc>{5}\n{6}{7}</svg>\n",
      svg::kWidth, height,
      xml_escaped(printable(plot.title + ": " + plot.y.title + " and " + plot.x.title)),
      svg::kFontSize, xml_escaped(inert(description)),
      svg::rectangle({0, 0, svg::kWidth, height}, R"(fill="#fff")"), around,
      svg::Painter(plot, frame).paint());
}

}  // namespace gemmscope
