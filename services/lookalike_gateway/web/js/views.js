// Every view, in the header's order. A `tab` has a place in the bar, and the rest are in its menu.
// The header lists a view only if it is `offered` to this key.

import { AddView } from "./add/view.js";
import { BrowseView } from "./browse/view.js";
import { DuplicatesView } from "./duplicates/view.js";
import { SearchView } from "./search/view.js";
import { can } from "./session.js";

const canWrite = () => can("write");

export const VIEWS = {
  search: { View: SearchView, tab: true },
  browse: { View: BrowseView, tab: true },
  add: { View: AddView, tab: true, offered: canWrite, needsNoCollection: true },
  duplicates: { View: DuplicatesView },
};
