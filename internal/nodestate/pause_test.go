package nodestate

import "testing"

func TestAPauseInWords(t *testing.T) {
	for annotation, want := range map[string]string{
		"{}":        "until resumed",
		"true":      "until resumed",
		"{broken":   "until resumed",
		"new DIMMs": "until resumed: new DIMMs",
		"release":   "until resumed, with every taint released",
		`{"until":"2030-01-01T13:00:00+01:00","release":true,"reason":"new DIMMs"}`: "until 2030-01-01T12:00:00Z, with every taint released: new DIMMs",
	} {
		pause, _ := ReadPause(map[string]string{PauseAnnotation: annotation})
		if got := pause.Describe(); got != want {
			t.Errorf("%s reads %q, want %q", annotation, got, want)
		}
	}
}
