railcheck_test(common_test SOURCES text_file_test.cc text_test.cc units_test.cc DEPS railcheck_common)
