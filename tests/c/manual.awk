# Turns the C examples of docs/c.md into one file, so that the compiler can hold them to the header.
BEGIN {
  print "#include <stdio.h>\n#include <argwall.h>"
  print "extern const char *tools_json;\nextern argwall_request request;\nextern argwall_call call;"
  print "extern argwall_buffer reply;\nextern const argwall_value *arguments;"
  print "argwall_text run_tool(argwall_text, const argwall_value *);"
  print "bool customer_json(argwall_text, argwall_text *);"
  print "void send(argwall_text), halt(void), add(int64_t);"
}
/^```c$/ { inside = 1; getline; wrapped = !/\) \{$/; if (wrapped) print "int example_" NR "(void) {" }
/^```$/ && inside { inside = 0; if (wrapped) print "return 0;\n}" }
inside
