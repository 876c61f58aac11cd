#ifndef RAILCHECK_AGENT_INSPECT_TABLES_H_
#define RAILCHECK_AGENT_INSPECT_TABLES_H_

#include <string>

#include "agent/inspect/inspection.h"

namespace railcheck::agent {

// The host, a table for each subject with a row for each port or cable, and what could not be read.
// A cell is "?" where its fact is unknown, and "-" where there is none.
std::string FormatTables(const Inspection& inspection);

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_INSPECT_TABLES_H_
