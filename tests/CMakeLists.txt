add_subdirectory(common)
add_subdirectory(agent)
add_subdirectory(controller)
add_subdirectory(bench)
