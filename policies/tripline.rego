# Denies the tables in data.tripline.blocked, which Tripline keeps up to date.
#
# Add `not data.tripline.deny` to your own allow rule. The input is a request from Trino's OPA plugin, or
#   {"user": "ann", "groups": ["sales"], "catalog": "lake", "schema": "shop", "table": "orders"}
#
# There are no defaults and no rules with several bodies: a second copy of this file then does no harm, and another
# module in this package cannot quietly add an exemption.
package tripline

import rego.v1

# Whether the request reads a table that is blocked for its user.
deny := count(reasons) > 0

# The opposite, for an engine that has no other policy.
allow := count(reasons) == 0

# Why: one entry for each contract that shuts this user out.
reasons := {{"contract": hold.contract, "reason": hold.reason} |
	not is_checker
	some hold in holds
	not exempts(hold)
}

# A view that runs as its owner reads its tables through the second of these.
trino_reads := {"SelectFromColumns", "CreateViewWithSelectFromColumns"}

request := {
	"user": object.get(input, ["context", "identity", "user"], null),
	"groups": object.get(input, ["context", "identity", "groups"], []),
	"catalog": object.get(input.action.resource.table, "catalogName", null),
	"schema": object.get(input.action.resource.table, "schemaName", null),
	"table": input.action.resource.table.tableName,
} if {
	input.action.operation in trino_reads
} else := object.union({"user": null, "groups": [], "catalog": null, "schema": null}, input)

# `orders$files` tells of the values in `orders`, so it is blocked with it.
table_names := {concat("$", array.slice(parts, 0, index + 1)) |
	parts := split(fold(request.table), "$")
	some index, _ in parts
}

holds := [hold |
	some name in table_names
	entry := data.tripline.blocked[_]
	entry.table == name
	covers(entry.schema, request.schema)
	covers(entry.catalog, request.catalog)
	some hold in entry.holds
]

# A part of the name that either side leaves out matches any.
covers(blocked, asked) if {
	blocked == null
} else if {
	asked in {null, ""}
} else := blocked == fold(asked)

# Languages differ on the lower case of a final sigma and of a dotted capital I.
fold(name) := strings.replace_n({"\u03c2": "\u03c3", "i\u0307": "i"}, lower(name))

# The checks of every contract on the table must get through, or none could see the repair.
is_checker if {
	some hold in holds
	request.user in hold.checkers
} else := false

exempts(hold) if {
	request.user in hold.exempt
} else if {
	some group in request.groups
	group in hold.exempt
} else := false
