package reload

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// dataLink is the link through which Kubernetes swaps all the files of a ConfigMap at once.
const dataLink = "..data"

// A listing is the rules files at a path, in order of name, as far as is known without opening them.
type listing struct {
	path    string
	entries []entry
	err     error
}

type entry struct {
	name string // as the user knows it, for messages
	path string // within one version of a ConfigMap
	info fs.FileInfo
}

func list(path string) listing {
	info, err := os.Stat(path)
	if err != nil {
		return listing{path: path, err: located(path, err)}
	}
	if !info.IsDir() {
		return listing{path: path, entries: []entry{{path, path, info}}}
	}
	entries, err := listFolder(path)
	if err == nil && len(entries) == 0 {
		err = fmt.Errorf("%s: this folder has no .yaml or .yml file (hidden files and subfolders are not read)", path)
	}
	return listing{path, entries, err}
}

// listFolder follows links to folders once, so that all entries belong to one version. A ConfigMap's
// files are taken from behind dataLink, since their visible links come and go a moment after a swap.
func listFolder(path string) ([]entry, error) {
	folder, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, located(path, err)
	}
	version, err := filepath.EvalSymlinks(filepath.Join(folder, dataLink))
	if err != nil {
		return rulesFiles(path, folder)
	}
	mounted, err := rulesFiles(path, version)
	if err != nil {
		return nil, err
	}
	others, err := rulesFiles(path, folder)
	entries := slices.Concat(others, mounted)
	slices.SortStableFunc(entries, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	return slices.CompactFunc(entries, func(a, b entry) bool { return a.name == b.name }), err
}

// rulesFiles lists the rules files in folder, and names them as if they were in shownAs.
func rulesFiles(shownAs, folder string) ([]entry, error) {
	found, err := os.ReadDir(folder)
	if err != nil {
		return nil, located(shownAs, err)
	}
	var entries []entry
	for _, f := range found {
		e := entry{name: filepath.Join(shownAs, f.Name()), path: filepath.Join(folder, f.Name())}
		if !isRulesName(f.Name()) || (f.Type() == fs.ModeSymlink && leadsIntoData(e.path)) {
			continue
		}
		// A dangling link is an error: to skip it would drop its rules without a word.
		if e.info, err = os.Stat(e.path); err != nil {
			return nil, located(e.name, err)
		}
		if e.info.Mode().IsRegular() {
			entries = append(entries, e)
		}
	}
	return entries, nil
}

// isRulesName leaves out hidden files, and editors' lock, swap and backup files.
func isRulesName(name string) bool {
	ext := strings.ToLower(filepath.Ext(name))
	return (ext == ".yaml" || ext == ".yml") && !strings.ContainsAny(name[:1], ".#~")
}

func leadsIntoData(link string) bool {
	target, _ := os.Readlink(link)
	return target == filepath.Join(dataLink, filepath.Base(link))
}

// located rewrites a file system error as "name: cause", like the errors in a file's content.
func located(name string, err error) error {
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = withPath.Err
	}
	return fmt.Errorf("%s: %w", name, err)
}

// isStream reports whether the path is a pipe or the like, which can be read only once.
func (l listing) isStream() bool {
	return len(l.entries) == 1 && !l.entries[0].info.Mode().IsRegular()
}

// rereadable turns the listing of a stream into an error, since opening it again could block for ever.
func (l listing) rereadable() listing {
	if l.isStream() {
		return listing{path: l.path, err: fmt.Errorf("%s: not a regular file", l.path)}
	}
	return l
}

func (l listing) size() (total int64) {
	for _, e := range l.entries {
		total += e.info.Size()
	}
	return total
}

// equal reports whether nothing shows that the files were touched between two listings.
func (l listing) equal(o listing) bool {
	return fmt.Sprint(l.err) == fmt.Sprint(o.err) && slices.EqualFunc(l.entries, o.entries, func(a, b entry) bool {
		return a.path == b.path && os.SameFile(a.info, b.info) && a.info.Mode() == b.info.Mode() &&
			a.info.Size() == b.info.Size() && a.info.ModTime().Equal(b.info.ModTime())
	})
}
