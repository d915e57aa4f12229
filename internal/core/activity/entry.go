// Package activity is the audit trail. An entry is committed together with the
// change that it describes.
package activity

import (
	"slices"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/ids"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const idKind = "act"

// Topic groups kinds of entry. Each topic is stored apart, so that a rare one
// is found without reading through the payments.
type Topic string

// Topics are the nouns that start a Kind. A Kind with any other noun has the last topic.
var Topics = []Topic{"payment", "connection", "wallet", "address", "instance", "account"}

// Entry says that something happened to an account.
type Entry struct {
	ID        string    `json:"id"`
	At        time.Time `json:"at"`
	AccountID string    `json:"accountId"`
	// Kind is a noun and a past participle, such as "connection.revoked".
	Kind string `json:"kind"`
	// Summary is one sentence for people. It may quote names, never secrets.
	Summary string `json:"summary"`
	// Actor and Changes are absent from entries of format 1.
	Actor   Actor    `json:"actor,omitzero" doc:"Who did it. Absent from the oldest entries"`
	Changes []Change `json:"changes,omitempty" doc:"Each value before and after"`
	// ActorID is set when another account, an administrator's, made the change.
	ActorID      string `json:"actorId,omitempty"`
	ConnectionID string `json:"connectionId,omitempty"`
	PaymentID    string `json:"paymentId,omitempty"`
}

// New returns an entry whose sentence is the actor, the action and the changes. An
// action is in the past tense, with no subject and no full stop: "removed the wallet “A”".
func New(by Actor, accountID, kind, action string, changes ...Change) Entry {
	summary := by.String() + " " + action + listed(changes) + "."
	return Entry{AccountID: accountID, Kind: kind, Summary: summary, Actor: by, Changes: changes}
}

// Predicate is the sentence without its actor, for a page that names the actor in its
// own way. It is empty if the sentence does not start with one.
func (e Entry) Predicate() string {
	if rest, ok := strings.CutPrefix(e.Summary, e.Actor.String()+" "); ok && e.Actor.Kind != "" {
		return rest
	}
	return ""
}

// Topic is the group that the entry belongs to.
func (e Entry) Topic() Topic { return TopicOf(e.Kind) }

// TopicOf is the group of a kind of entry.
func TopicOf(kind string) Topic {
	if noun, _, _ := strings.Cut(kind, "."); slices.Contains(Topics, Topic(noun)) {
		return Topic(noun)
	}
	return Topics[len(Topics)-1]
}

// Listing puts every entry in an instance-wide list, which viewers read.
func (e Entry) Listing() store.Listing { return store.Listing{List: e.Topic().list(), At: e.At} }

// Record returns the change that stores e, for the caller's own commit.
func Record(at time.Time, e Entry) store.Change {
	e.ID, e.At = ids.New(idKind, at), at.UTC()
	record := store.At[Entry](store.Key{Partition: partition(e.AccountID), Sort: e.Topic().prefix() + e.ID})
	record.Value = e
	return record.Put()
}

func partition(accountID string) string { return "activity#" + accountID }

func (t Topic) prefix() string { return string(t) + "#" }

func (t Topic) list() string { return "activity." + string(t) }
