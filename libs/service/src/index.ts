export { Access, isLoopback } from './access';
export { HotRoutes, type HotRoute } from './hot-routes';
export { Lifecycle } from './lifecycle';
export { exposeMetrics } from './metrics';
export { SETTINGS, serviceOptions, type ServiceSettings } from './options';
export { nextPageLink, pageQuery } from './paging';
export { parse, Problem, sendProblem } from './problem';
export { runService, type Service } from './run-service';
export { Status } from './status';
