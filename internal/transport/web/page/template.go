package page

import (
	"embed"
	"html/template"
	"io"
	"io/fs"
	"sync"
	"text/template/parse"
)

//go:embed *.html assets
var files embed.FS

// Template is the layout together with one page's files.
type Template struct {
	parsed func() (*template.Template, error)
}

// New returns a Template that is parsed when first used, so that a process parses
// only the pages it shows. Its files define "content", and may use funcs,
// the functions in format.go and the templates in parts.html.
//
// Every plain string that it prints goes through Text.
func New(fsys fs.FS, funcs template.FuncMap, patterns ...string) *Template {
	return &Template{parsed: sync.OnceValues(func() (*template.Template, error) {
		t, err := template.New("layout.html").Funcs(functions()).Funcs(funcs).ParseFS(files, "layout.html", "parts.html")
		if err != nil {
			return nil, err
		}
		if t, err = t.ParseFS(fsys, patterns...); err != nil {
			return nil, err
		}
		for _, defined := range t.Templates() {
			cleanOutput(defined.Tree.Root)
		}
		return t, nil
	})}
}

func (t *Template) execute(w io.Writer, data any) error {
	parsed, err := t.parsed()
	if err != nil {
		return err
	}
	return parsed.Execute(w, data)
}

// cleanOutput ends every printing action with "| clean", as html/template does
// with its escapers, so that no page can forget it. Cleaning the finished HTML
// would not do: escaping changes how a secret is spelt.
func cleanOutput(list *parse.ListNode) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		var branch *parse.BranchNode
		switch node := node.(type) {
		case *parse.ActionNode:
			if len(node.Pipe.Decl) == 0 {
				clean := &parse.CommandNode{NodeType: parse.NodeCommand, Args: []parse.Node{parse.NewIdentifier("clean")}}
				node.Pipe.Cmds = append(node.Pipe.Cmds, clean)
			}
		case *parse.IfNode:
			branch = &node.BranchNode
		case *parse.RangeNode:
			branch = &node.BranchNode
		case *parse.WithNode:
			branch = &node.BranchNode
		}
		if branch != nil {
			cleanOutput(branch.List)
			cleanOutput(branch.ElseList)
		}
	}
}
