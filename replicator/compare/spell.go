package compare

import (
	"encoding/json"
	"fmt"
	"slices"

	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/typemap"
)

// Spell writes a Text row or key as a JSON object.
func Spell(shape *change.Shape, row change.Row) string {
	text := []byte{'{'}
	for i := 0; len(row) > 0; i++ {
		var field change.Field
		if field, row = row.Cut(); i > 0 {
			text = append(text, ',')
		}
		text = append(append(append(text, quoted(shape.Columns[i].Name)...), ':'), spellValue(shape.Columns[i], field)...)
	}
	return string(append(text, '}'))
}

func spellValue(c change.Column, field change.Field) []byte {
	value := field.Value()
	if class, payload, stray := typemap.Stray(value); stray && class == typemap.Blob {
		value = typemap.AppendBytes(nil, payload)
	} else if stray {
		value = payload
	}
	switch {
	case field.Null():
		return []byte("null")
	case len(value) > engine.LargeValue:
		return quoted(fmt.Sprintf("<%d bytes of %s>", len(value), c.Type))
	case slices.Contains([]string{"int2", "int4", "int8", "numeric"}, c.Type) && json.Valid(value):
		return value
	default:
		return quoted(string(value))
	}
}

func quoted(text string) []byte {
	data, _ := json.Marshal(text) // it cannot fail
	return data
}
