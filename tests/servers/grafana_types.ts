// Grafana's own types, as they apply to JSON. test_monitoring.py appends the dashboards and compiles the result.
import type { Dashboard, FieldConfig, GraphFieldConfig, Panel } from "@grafana/schema";
import type { Options as Stat } from "@grafana/schema/dist/esm/raw/composable/stat/panelcfg/x/StatPanelCfg_types.gen";
import type { Options as Table } from "@grafana/schema/dist/esm/raw/composable/table/panelcfg/x/TablePanelCfg_types.gen";
import type { Options as Graph } from "@grafana/schema/dist/esm/raw/composable/timeseries/panelcfg/x/TimeSeriesPanelCfg_types.gen";

// JSON holds the values of enums, not their members.
type Json<T> = unknown extends T ? T : T extends string ? `${T}` : T extends object ? { [K in keyof T]: Json<T[K]> } : T;

// Grafana fills in the options that a panel leaves out.
type Kind<Type, Options, Custom> = Omit<Panel, "type" | "options" | "fieldConfig"> & {
  type: Type;
  options: Partial<Options>;
  fieldConfig: Omit<NonNullable<Panel["fieldConfig"]>, "defaults"> & {
    defaults: Omit<FieldConfig, "custom"> & { custom?: Custom };
  };
};

export type Checked = Json<
  Omit<Dashboard, "panels"> & {
    panels: Array<Kind<"stat", Stat, never> | Kind<"table", Table, never> | Kind<"timeseries", Graph, GraphFieldConfig>>;
  }
>;
