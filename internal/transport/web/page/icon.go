package page

import (
	"fmt"
	"html/template"
)

// icons are strokes on a grid of 24 by 24.
var icons = map[string]string{
	"alert":    "M12 4 21.5 20h-19zM12 10v4.5M12 17.2v.1",
	"apps":     "M9 3v5M15 3v5M6 8h12v3.5a6 6 0 0 1-12 0zM12 17.5V21",
	"at":       "M16 12a4 4 0 1 1-8 0 4 4 0 0 1 8 0v1.5a2.5 2.5 0 0 0 5 0V12a9 9 0 1 0-4 7.5",
	"back":     "m14 6-6 6 6 6",
	"bell":     "M6 16v-5a6 6 0 0 1 12 0v5l1.5 2h-15zM10.5 21h3",
	"chart":    "M4 20h16M7 16v-5M12 16V5M17 16V9",
	"check":    "m5 12.5 4.5 4.5L19 7.5",
	"clock":    "M21 12a9 9 0 1 1-18 0 9 9 0 0 1 18 0M12 7v5l3 2",
	"close":    "m6 6 12 12M18 6 6 18",
	"computer": "M5 5h14v11H5zM2.5 19.5h19",
	"download": "M12 4v11m-4.5-4.5L12 15l4.5-4.5M5 20h14",
	"flask":    "M9 3h6M10 3v6l-5.5 10a1.3 1.3 0 0 0 1.2 2h12.6a1.3 1.3 0 0 0 1.2-2L14 9V3M7 15h10",
	"globe":    "M21 12a9 9 0 1 1-18 0 9 9 0 0 1 18 0M3 12h18M12 3c-5 5-5 13 0 18 5-5 5-13 0-18",
	"key":      "M12 15.5a4.5 4.5 0 1 1-9 0 4.5 4.5 0 0 1 9 0M10.8 12.2 20 3M16.5 6.5l3 3",
	"mail":     "M3.5 5.5h17v13h-17zM4 6.5l8 6.5 8-6.5",
	"next":     "m10 6 6 6-6 6",
	"pause":    "M9 5v14M15 5v14",
	"person":   "M16 8a4 4 0 1 1-8 0 4 4 0 0 1 8 0M4.5 20.5a7.5 6 0 0 1 15 0",
	"phone":    "M8 3h8a1.5 1.5 0 0 1 1.5 1.5v15A1.5 1.5 0 0 1 16 21H8a1.5 1.5 0 0 1-1.5-1.5v-15A1.5 1.5 0 0 1 8 3M11 17.5h2",
	"play":     "M7.5 5v14l11-7z",
	"plus":     "M12 5v14M5 12h14",
	"shield":   "M12 3 5 5.5V12c0 4.5 3 7.5 7 9 4-1.5 7-4.5 7-9V5.5zM9 12l2.2 2.2L15 10",
	"wallet":   "M18 8V5H6a2 2 0 0 0-2 2v10a2 2 0 0 0 2 2h14V9H6a2 2 0 0 1-2-2M16 14h.1",
}

func icon(name string) (template.HTML, error) {
	path, ok := icons[name]
	if !ok {
		return "", fmt.Errorf("no icon is called %q", name)
	}
	return template.HTML(`<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d="` + path + `"/></svg>`), nil //nolint:gosec // From the table above.
}
