# Builds the style and the scripts of HTML reports into gemmscope_report.

set(page ${PROJECT_SOURCE_DIR}/src/report/page)

find_file(GEMMSCOPE_CHART_JS NAMES chart.min.js chart.umd.min.js chart.umd.js
          PATH_SUFFIXES share/javascript/chart.js DOC "Chart.js 3 or later, for reports")
set(CHART_JS "")
if(EXISTS "${GEMMSCOPE_CHART_JS}")
  file(READ ${GEMMSCOPE_CHART_JS} CHART_JS)
endif()
if(NOT CHART_JS MATCHES "Chart\\.js v[3-9]")
  message(STATUS "Chart.js 3 or later was not found: reports will have no charts")
  set(CHART_JS "")
endif()

file(READ ${page}/assets/style.css STYLE)
set(SCRIPT "")
set(scripts tables.js drawing.js charts.js main.js)
list(TRANSFORM scripts PREPEND ${page}/assets/)
foreach(script IN LISTS scripts)
  file(READ ${script} text)
  string(APPEND SCRIPT "${text}")
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page}/assets/style.css ${scripts})
configure_file(${page}/assets.cpp.in assets.cpp @ONLY)
set(assets ${CMAKE_CURRENT_BINARY_DIR}/assets.cpp)
set_source_files_properties(${assets} PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
target_sources(gemmscope_report PRIVATE ${assets})
