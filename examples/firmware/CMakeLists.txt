# cmake -B build --toolchain cortex-m4.cmake && cmake --build build && ./serve build/lamp
cmake_minimum_required(VERSION 3.21)
project(lamp C)

set(ARGWALL_CHECKOUT "${CMAKE_CURRENT_SOURCE_DIR}/../.." CACHE PATH "A checkout of argwall")
include("${ARGWALL_CHECKOUT}/ffi-c/packaging/argwall-firmware.cmake")

add_executable(lamp main.c board.c)
argwall_add_tools(lamp TOOLS tools.json POLICY argwall.toml RUST_TARGET thumbv7em-none-eabihf)
target_link_options(lamp PRIVATE -nostartfiles --specs=nano.specs "-T${CMAKE_CURRENT_SOURCE_DIR}/link.ld"
                    LINKER:-z,noexecstack)
