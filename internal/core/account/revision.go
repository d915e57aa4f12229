package account

import (
	"encoding/json"

	"github.com/satchel-mcp/satchel/internal/core/token"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// ErrOutdatedForm means that what a form edits has changed since the form was shown.
var ErrOutdatedForm = fault.New(fault.Conflict, "This was changed after you opened this page, perhaps on another device, so nothing was saved.")

// Revision is a digest of the stored value that a form edits.
func Revision(value any) string {
	text, _ := json.Marshal(value) // It is stored as JSON.
	return token.Digest(string(text))
}

// CheckRevision refuses to replace a stored value that the actor's form did not show. A save
// that changes nothing passes, so that sending it twice is no error. Call it on the read
// that the commit depends on.
func (a Actor) CheckRevision(stored, wanted any) error {
	if a.Revision == "" || a.Revision == Revision(stored) || Revision(wanted) == Revision(stored) {
		return nil
	}
	return ErrOutdatedForm
}
