package page

import (
	"html/template"
	"strings"
)

// Card is a small page that a chat shows beside a tool's result. It is one
// document with nothing of an account's in it: its script is sent the result.
type Card struct {
	// Name is "invoice" or "payment".
	Name string
	// Origin and Version are the instance's.
	Origin, Version string
	Sandbox         bool
}

// HTML returns the card with its styles and scripts inline, since it has no network.
func (c Card) HTML() (string, error) {
	funcs := functions()
	funcs["style"] = inline[template.CSS]
	funcs["script"] = inline[template.JS]
	funcs["image"] = inline[template.HTML]
	t, err := template.New("card.html").Funcs(funcs).ParseFS(files, "card.html")
	if err != nil {
		return "", err
	}
	var html strings.Builder
	err = t.Execute(&html, c)
	return html.String(), err
}

func inline[Trusted ~string](name string) (Trusted, error) {
	content, err := bundle(assets, name)
	return Trusted(content), err
}
