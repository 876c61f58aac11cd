#ifndef RAILCHECK_TESTS_SUPPORT_SNMP_RECORDS_H_
#define RAILCHECK_TESTS_SUPPORT_SNMP_RECORDS_H_

#include <string>

#include "controller/switches/snmp_tables.h"

namespace railcheck {

// Walks the text of an snmprec file, whose lines are OID|TYPE|VALUE.
SnmpWalk WalkOfRecords(const std::string& text);

}  // namespace railcheck

#endif  // RAILCHECK_TESTS_SUPPORT_SNMP_RECORDS_H_
