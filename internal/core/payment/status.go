package payment

import "slices"

// Status is what Satchel knows of a payment.
//
//	Status             Evidence                      Budget            A repeat
//	AWAITING_APPROVAL  a policy asks for the owner   not held          the same approval
//	PENDING            a call is paying it now       amount + reserve  the stored result
//	UNKNOWN            anything short of the below   amount + reserve  looks it up
//	SUCCEEDED          see evidence.go               amount + fee      the stored result
//	FAILED             see evidence.go               released          a new attempt
type Status string

// The statuses of a stored payment.
const (
	AwaitingApproval Status = "AWAITING_APPROVAL"
	Pending          Status = "PENDING"
	Unknown          Status = "UNKNOWN"
	Succeeded        Status = "SUCCEEDED"
	Failed           Status = "FAILED"
)

// DryRun is the status of an estimate, which is never stored.
const DryRun Status = "DRY_RUN"

// Statuses lists the statuses of a stored payment.
var Statuses = []Status{Succeeded, Failed, Unknown, Pending, AwaitingApproval}

// outcomes lists where evidence can take a payment. Only an approval makes one
// PENDING again, and only proof of success overrides FAILED.
var outcomes = map[Status][]Status{
	AwaitingApproval: {Failed},
	Pending:          {Succeeded, Failed, Unknown},
	Unknown:          {Succeeded, Failed},
	Failed:           {Succeeded},
}

func (s Status) canBecome(next Status) bool { return slices.Contains(outcomes[s], next) }

// InFlight reports whether money may be on its way, so that the budget is held.
func (s Status) InFlight() bool { return s == Pending || s == Unknown }

// Unresolved reports whether the payment may yet succeed or fail.
func (s Status) Unresolved() bool { return s.InFlight() || s == AwaitingApproval }
