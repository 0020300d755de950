cmake_minimum_required(VERSION 3.16)
project(thermostat C)

find_package(argwall 0.1 REQUIRED)
add_executable(thermostat server.c)
target_link_libraries(thermostat PRIVATE argwall::argwall)
