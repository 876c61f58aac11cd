railcheck_program(simulated_retests SOURCES simulated_retests.cc DEPS railcheck_sim)
set_target_properties(simulated_retests
  PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)

foreach(name repairing signing controller_pages firefox)
  add_test(NAME ${name}_browser
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR} ${name}_test.js)
  set_tests_properties(${name}_browser PROPERTIES LABELS e2e TIMEOUT 600)
  railcheck_test_needs(${name}_browser chromium npm)
endforeach()
railcheck_test_needs(repairing_browser pdftotext)
railcheck_test_needs(signing_browser pdftotext)
railcheck_test_needs(firefox_browser firefox-esr)
