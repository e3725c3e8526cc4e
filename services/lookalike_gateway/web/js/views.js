// Every view, in the header's order. A `tab` has a place in the bar, and the rest are in its menu.
// A key gets only the views that are `offered` to it.

import { AddView } from "./add/view.js";
import { AlertsView, seesAlerts } from "./alerts.js";
import { BrowseView } from "./browse/view.js";
import { DuplicatesView } from "./duplicates/view.js";
import { ReviewView } from "./review/view.js";
import { SearchView } from "./search/view.js";
import { can } from "./session.js";
import { SettingsView } from "./settings/view.js";

const canWrite = () => can("write");

export const VIEWS = {
  search: { View: SearchView, tab: true },
  browse: { View: BrowseView, tab: true },
  add: { View: AddView, tab: true, offered: canWrite, needsNoCollection: true },
  duplicates: { View: DuplicatesView },
  review: { View: ReviewView, offered: canWrite },
  alerts: { View: AlertsView, offered: seesAlerts },
  settings: { View: SettingsView, offered: canWrite, needsNoCollection: true },
};
