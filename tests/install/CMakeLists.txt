# A user's project, which check.sh builds against the installed tree.
cmake_minimum_required(VERSION 3.16)
project(consumer C CXX)
set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 20)

find_package(fttt 0.1 REQUIRED)

foreach(language c cpp)
  add_executable(${language}-shared consumer.${language})
  target_link_libraries(${language}-shared PRIVATE fttt::fttt)
  add_executable(${language}-static consumer.${language})
  target_link_libraries(${language}-static PRIVATE fttt::static)
endforeach()
