#pragma once

#include "apps/report/panel.hpp"

namespace tessera::report {

/// One HTML file that needs nothing else: the figures as JSON, and a script that draws them.
std::string render_page(const std::string& title, const Axis& axis,
                        const std::vector<Panel>& panels,
                        const std::vector<std::string>& expected_nodes);

}  // namespace tessera::report
