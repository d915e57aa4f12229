package account

import (
	"context"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/satchel-mcp/satchel/internal/core/activity"
	"github.com/satchel-mcp/satchel/internal/core/label"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	namePartition = "account-names"
	// maxNameKeys bounds the words of a name that a search can start at.
	maxNameKeys = 8
)

// nameEntry leads from the end of a name, starting at one of its words, to the account.
type nameEntry struct {
	AccountID string `json:"accountId"`
}

// searchWords splits text into words, without case or accents.
func searchWords(text string) []string {
	plain := []rune(cases.Fold().String(norm.NFKD.String(text)))
	plain = slices.DeleteFunc(plain, func(r rune) bool { return unicode.Is(unicode.Mn, r) })
	return strings.FieldsFunc(string(plain[:min(len(plain), 2*label.MaxChars)]), func(r rune) bool {
		return !unicode.In(r, unicode.L, unicode.N, unicode.M, unicode.So)
	})
}

func nameKeys(accountID, name string) (keys []store.Key) {
	words := searchWords(name)
	for i := range min(len(words), maxNameKeys) {
		keys = append(keys, store.Key{Partition: namePartition, Sort: strings.Join(words[i:], " ") + "#" + accountID})
	}
	return keys
}

// Rename sets the account's name, and returns the changes to the index of names. The
// caller commits them with the account.
func (a *Account) Rename(ctx context.Context, s store.Store, name string) ([]store.Change, error) {
	before, after := nameKeys(a.ID, a.Name), nameKeys(a.ID, name)
	stored, err := store.LoadExisting[nameEntry](ctx, s, before)
	if err != nil {
		return nil, err
	}
	var changes []store.Change
	for _, entry := range stored {
		if i := slices.Index(after, entry.Key); i >= 0 {
			after = slices.Delete(after, i, i+1)
		} else {
			changes = append(changes, entry.Delete())
		}
	}
	for _, key := range after {
		entry := store.At[nameEntry](key)
		entry.Value.AccountID = a.ID
		changes = append(changes, entry.Put())
	}
	a.Name = name
	return changes, nil
}

// CheckName returns a person's name in its clean form.
func CheckName(typed string) (string, error) {
	if utf8.RuneCountInString(strings.TrimSpace(typed)) > label.MaxChars {
		return "", fault.New(fault.InvalidArgument, "The name is longer than %d characters.", label.MaxChars)
	}
	return label.Clean(typed), nil
}

// SetName changes the name of the actor's account. Empty text removes it.
func (s *Service) SetName(ctx context.Context, actor Actor, typed string) error {
	name, err := CheckName(typed)
	if err != nil {
		return err
	}
	return Update(ctx, s.Store, actor.AccountID, func(acct *Account) ([]store.Change, error) {
		if acct.Name == name {
			return nil, nil
		}
		if err := actor.CheckRevision(acct.Name, name); err != nil {
			return nil, err
		}
		entry := actor.Audit(s.Now(), acct.ID, "account.renamed", "changed the account", activity.Changed("name", activity.Quote(acct.Name), activity.Quote(name)))
		index, err := acct.Rename(ctx, s.Store, name)
		return append(entry, index...), err
	})
}

// Named reads a page of the accounts whose name has text at the start of a word.
func Named(ctx context.Context, s store.Store, text string, paging store.Paging) (found store.Page[*store.Record[Account]], err error) {
	prefix := strings.Join(searchWords(text), " ")
	if prefix == "" {
		return found, nil
	}
	entries, err := store.Query[nameEntry](ctx, s, store.Range{Partition: namePartition, Prefix: prefix, Paging: paging.Bounded()})
	if err != nil {
		return found, err
	}
	var accountIDs []string
	for _, entry := range entries.Items {
		accountIDs = append(accountIDs, entry.Value.AccountID)
	}
	found.Next = entries.Next
	found.Items, err = LoadEach(ctx, s, accountIDs)
	return found, err
}
