// The parts of proto/baton/v1 that the dashboard uses, as protobuf JSON: a field at its zero value is left out, and
// 64-bit numbers, times and durations are strings.

interface Usage {
  modelCalls?: number;
  inputTokens?: string;
  outputTokens?: string;
  usd?: number;
  unpricedCalls?: number;
}

interface Run {
  runId: string;
  rootRunId: string;
  parentRunId?: string;
  sessionKey: string;
  agentId: string;
  label?: string;
  kind: string;
  status: string;
  request?: string;
  replies?: string[];
  error?: string;
  model?: string;
  usage?: Usage;
  totalUsage?: Usage;
  createTime: string;
  endTime?: string;
  activity?: string;
  phases?: { kind: string; startTime: string }[];
  approvals?: Approval[];
  origin?: string;
  revision?: number;
  finally?: FinallyStep[];
}

interface Approval {
  approvalId: string;
  runId: string;
  sessionKey: string;
  command: string;
  expireTime?: string;
}

interface FinallyStep {
  command?: string;
  exitCode?: number;
  output?: string;
}

interface Announcement {
  runId: string;
  childSessionKey: string;
  label?: string;
  status: string;
  result?: string;
  error?: string;
  duration?: string;
  usage?: Usage;
  finally?: FinallyStep[];
}

interface Session {
  sessionKey: string;
  agentId: string;
  label?: string;
  parentSessionKey?: string;
  status: string;
  model?: string;
  liveRunIds?: string[];
  messageCount?: number;
  totalUsage?: Usage;
  createTime: string;
  updateTime: string;
}

interface Message {
  seq?: number;
  runId?: string;
  createTime: string;
  user?: { text?: string; sender?: string };
  agent?: { text?: string; fromSessionKey: string; kind?: string };
  model?: ModelMessage;
  toolResult?: ToolResult;
  announcement?: Announcement;
  skill?: { name: string; text?: string };
  notice?: { text?: string };
  summary?: { text?: string };
}

interface ModelMessage {
  text?: string;
  toolCalls?: ToolCall[];
  model?: string;
  usage?: Usage;
  truncated?: boolean;
}

interface ToolCall {
  callId?: string;
  tool?: string;
  arguments?: string;
}

interface ToolResult {
  callId?: string;
  tool?: string;
  output?: string;
  failed?: boolean;
}

interface LiveEvent {
  subscribed?: object;
  run?: Run;
  messagesAdded?: { messageCount?: number };
  text?: TextDelta;
}

interface TextDelta {
  runId: string;
  attemptId: string;
  offset?: number;
  text?: string;
}

interface Agent {
  agentId: string;
  name?: string;
  model?: string;
  fallbacks?: string[];
  isDefault?: boolean;
  skills?: { name: string }[];
}

interface Runner {
  runnerId: string;
  host?: string;
  slots?: number;
  busySlots?: number;
}

interface Channel {
  platform: string;
  account: string;
  username?: string;
  health: string;
  error?: string;
  holderHost?: string;
  pendingDeliveries?: number;
  failedDeliveries?: number;
}

interface Delivery {
  deliveryId: string;
  address: string;
  runId?: string;
  status: string;
  excerpt?: string;
  error?: string;
  createTime: string;
}

interface Pairing {
  code: string;
  platform: string;
  account: string;
  senderId: string;
  senderName?: string;
  approved?: boolean;
}

type PageRequest = { pageSize: number; pageToken: string };
type PageEnd = { nextPageToken?: string };

/** Each call's request and response. */
interface Calls {
  Send: [
    { message: string; requestId: string; sessionKey?: string; agentId?: string; timeoutSeconds: number },
    { runId?: string; reply?: string; error?: string },
  ];
  GetRun: [{ runId: string; tree?: boolean }, { run: Run; descendants?: Run[] }];
  ListRuns: [PageRequest & { live: boolean; tree: boolean }, PageEnd & { runs?: Run[]; descendants?: Run[] }];
  CancelRun: [{ runId: string }, object];
  SteerRun: [{ runId: string; message: string; requestId: string }, object];
  GetSession: [{ sessionKey: string }, { session: Session }];
  ListSessions: [PageRequest & { agentId: string; includeArchived: boolean }, PageEnd & { sessions?: Session[] }];
  ListMessages: [
    { sessionKey: string; from?: number; pageSize: number },
    { messages?: Message[]; messageCount?: number },
  ];
  ListAgents: [object, { agents?: Agent[] }];
  ListRunners: [object, { runners?: Runner[]; queueDepth?: number }];
  ListApprovals: [object, { approvals?: Approval[] }];
  ResolveApproval: [{ approvalId: string; approve: boolean }, object];
  ListChannels: [object, { channels?: Channel[] }];
  ListDeliveries: [PageRequest, PageEnd & { deliveries?: Delivery[] }];
  RetryDelivery: [{ deliveryId: string }, object];
  ListPairings: [object, { pairings?: Pairing[] }];
  ApprovePairing: [{ code: string }, object];
  RevokePairing: [{ code: string }, object];
}
