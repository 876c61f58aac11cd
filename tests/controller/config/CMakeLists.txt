railcheck_test(fabric_file_test
  SOURCES cabling_dot_test.cc cabling_links_test.cc cabling_sheet_test.cc fabric_file_test.cc
    hostfile_test.cc planes_test.cc upkeep_keys_test.cc workbook_test.cc
  DEPS railcheck_config)

railcheck_test(cases_test SOURCES cases_test.cc DEPS railcheck_test_support)
