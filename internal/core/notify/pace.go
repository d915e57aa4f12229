package notify

import (
	"fmt"
	"slices"
	"time"
)

// pace is how often a person is disturbed: burst times at once, and then once
// every so often, with one digest of all that came meanwhile. The zero pace is no limit.
type pace struct {
	burst int
	every time.Duration
}

var paces = map[Kind]pace{
	Device: {burst: 12, every: time.Minute},
	Mail:   {burst: 4, every: 10 * time.Minute},
}

// maxApart events that are due together are still sent one by one.
const maxApart = 3

// allowedAt is when the next message may go. restedAt is when a whole burst may.
func (p pace) allowedAt(restedAt time.Time) time.Time {
	return restedAt.Add(-time.Duration(p.burst-1) * p.every)
}

// after returns restedAt as it is once count more messages have gone.
func (p pace) after(restedAt time.Time, count int, now time.Time) time.Time {
	if count == 0 {
		return restedAt
	}
	return latest(restedAt, now).Add(time.Duration(count) * p.every)
}

// pack makes a parcel of each event if the allowance covers that, and otherwise one of all.
func (p pace) pack(events []*storedEvent, restedAt, now time.Time) (parcels []parcel) {
	if len(events) > maxApart || len(events) > 1 && p.allowedAt(p.after(restedAt, len(events)-1, now)).After(now) {
		return []parcel{{events: events, paced: true}}
	}
	for _, e := range events {
		parcels = append(parcels, parcel{events: []*storedEvent{e}, paced: true})
	}
	return parcels
}

// digest returns a title for several events, and a few of them, newest first. An
// app can make many of some types, so the rarer ones that need the owner lead.
func digest(events []*storedEvent, few int) (title string, first []*storedEvent) {
	var approvals, needed, rest []*storedEvent
	for _, e := range slices.Backward(events) {
		switch {
		case e.Type == PaymentAwaitingApproval:
			approvals = append(approvals, e)
		case slices.Contains(personTypes, e.Type):
			needed = append(needed, e)
		default:
			rest = append(rest, e)
		}
	}
	if title = fmt.Sprintf("%d updates", len(events)); len(approvals) > 0 {
		title += fmt.Sprintf(", %d waiting for your approval", len(approvals))
	}
	return title, slices.Concat(needed, approvals, rest)[:min(few, len(events))]
}
