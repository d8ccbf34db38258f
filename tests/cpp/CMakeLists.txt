find_package(GTest REQUIRED)

add_executable(shardwork_tests)
shardwork_add_sources(shardwork_tests .)
target_link_libraries(shardwork_tests PRIVATE shardwork_core GTest::gtest)
add_test(NAME library COMMAND shardwork_tests)
add_test(NAME library_without_avx2 COMMAND shardwork_tests --gtest_filter=-*Large*:Huge*)
set_tests_properties(library_without_avx2 PROPERTIES ENVIRONMENT SHARDWORK_NO_AVX2=1)
add_test(NAME installed_library COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DSOURCE=${PROJECT_SOURCE_DIR}
         -P ${PROJECT_SOURCE_DIR}/tests/installed_library.cmake)

if(with_mpi)
  target_sources(shardwork_tests PRIVATE ${PROJECT_SOURCE_DIR}/src/mpi/mpi.cpp)
  target_link_libraries(shardwork_tests PRIVATE MPI::MPI_CXX)
  target_compile_definitions(shardwork_tests PRIVATE SHARDWORK_MPI)
  add_test(NAME team_on_3_ranks
           COMMAND ${PROJECT_SOURCE_DIR}/scripts/on-ranks 3 $<TARGET_FILE:shardwork_tests> --mpi --gtest_filter=*Team*)
endif()
